// tilefold._native: the C++ interface as plain Python values. tilefold/_model.py dresses it.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "arrays.h"
#include "cuda_arrays.h"
#include "driver/recorded.h"
#include "recording.h"
#include "sources.h"

namespace tilefold::python {
namespace {

template <typename Work>
auto without_gil(Work&& work) {
  const nb::gil_scoped_release released;
  return work();
}

template <typename Items, typename Convert>
nb::list to_list(const Items& items, Convert&& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::object from_dimension(const Dimension& size) {
  if (const auto* fixed = std::get_if<std::int64_t>(&size)) return nb::int_(*fixed);
  return to_str(std::get<std::string>(size));
}

nb::tuple from_info(const TensorInfo& info) {
  return nb::make_tuple(
      to_str(info.name), info.type ? to_dtype(*info.type) : nb::none(),
      info.shape ? nb::object(nb::tuple(to_list(*info.shape, from_dimension))) : nb::none());
}

nb::tuple from_kernel(const KernelInfo& kernel) {
  return nb::make_tuple(to_list(kernel.nodes, to_str), to_list(kernel.stages, to_str),
                        kernel.variants, to_str(kernel.bytes_formula), kernel.bytes_moved,
                        to_list(kernel.reasons, to_str), kernel.seconds, kernel.floor_seconds);
}

nb::tuple from_report(const Report& report) {
  const auto html = [make = report.html] { return to_str(without_gil(make)); };
  return nb::make_tuple(to_list(report.kernels, from_kernel), to_list(report.transfers, to_str),
                        to_str(to_string(report)), nb::cpp_function(html));
}

nb::dict from_named(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[to_str(name)] = to_array(tensor);
  return arrays;
}

std::string to_name(nb::handle key, const std::string& whose) {
  if (std::string name; nb::try_cast(key, name)) return name;
  throw Error(whose + "'s name must be a str, but is " + nb::repr(key).c_str());
}

/// A model, with its names kept as Python strings so that the usual call makes none.
class Binding {
 public:
  explicit Binding(Model model) : model_(std::move(model)) {
    for (const TensorInfo& input : model_.inputs()) input_names_.push_back(to_str(input.name));
    for (const TensorInfo& output : model_.outputs()) output_names_.push_back(to_str(output.name));
  }

  const Model& model() const { return model_; }

  nb::list call(const nb::tuple& arrays) const {
    std::vector<nb::object> owners;
    const std::vector<Tensor> inputs = to_inputs(arrays, owners);
    return to_list(without_gil([&] { return model_.run(inputs); }), to_array);
  }

  /// `out` has an array or None for each output.
  nb::list call_into(const nb::tuple& arrays, const nb::tuple& out) const {
    std::vector<Tensor> destinations(output_names_.size());
    for (std::size_t i = 0; i < destinations.size(); ++i) {
      if (!out[i].is_none()) destinations[i] = to_destination(out[i], model_.outputs()[i].name);
    }
    std::vector<nb::object> owners;
    const std::vector<Tensor> inputs = to_inputs(arrays, owners);
    const std::vector<Tensor> outputs =
        without_gil([&] { return model_.run(inputs, destinations); });
    nb::list results;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      results.append(out[i].is_none() ? to_array(outputs[i]) : nb::object(out[i]));
    }
    return results;
  }

  /// Like `call_into` on DLPack capsules, which spares each array several calls into Python.
  void call_on_capsules(const nb::list& arrays, const nb::list& out) const {
    std::vector<nb::object> owners;
    std::vector<Tensor> inputs, destinations;
    for (const nb::handle capsule : arrays) inputs.push_back(from_capsule(capsule, owners));
    for (const nb::handle capsule : out) destinations.push_back(from_capsule(capsule, owners));
    without_gil([&] { model_.run(inputs, destinations); });
  }

  nb::dict run(const nb::dict& feeds) const {
    if (feeds.size() != input_names_.size()) return run_into(feeds, {});
    std::vector<Tensor> inputs;
    std::vector<nb::object> owners;
    inputs.reserve(feeds.size());
    owners.reserve(feeds.size());
    for (std::size_t i = 0; i < input_names_.size(); ++i) {
      const nb::object array = nb::borrow(PyDict_GetItem(feeds.ptr(), input_names_[i].ptr()));
      if (!array.is_valid()) return run_into(feeds, {});
      inputs.push_back(to_tensor(array, model_.inputs()[i], owners));
    }
    const std::vector<Tensor> outputs = without_gil([&] { return model_.run(inputs); });
    nb::dict arrays;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      arrays[output_names_[i]] = to_array(outputs[i]);
    }
    return arrays;
  }

  /// What `work` makes of `feeds` as named tensors.
  template <typename Work>
  auto with_feeds(const nb::dict& feeds, Work&& work) const {
    NamedTensors inputs;
    std::vector<nb::object> owners;
    for (const auto [key, array] : feeds) {
      const std::string name = to_name(key, "an input");
      const TensorInfo* input = find_input(name);
      // The model refuses an unknown name, whatever comes with it.
      inputs.emplace_back(name, input != nullptr ? to_tensor(array, *input, owners) : Tensor());
    }
    return without_gil([&] { return work(inputs); });
  }

  /// The caller keeps the arrays of `out` alive, in a dict that no other thread has.
  nb::dict run_into(const nb::dict& feeds, const nb::dict& out) const {
    NamedTensors destinations;
    for (const auto [key, array] : out) {
      const std::string name = to_name(key, "an output");
      destinations.emplace_back(name, to_destination(array, name));
    }
    const NamedTensors outputs =
        with_feeds(feeds, [&](const auto& inputs) { return model_.run(inputs, destinations); });
    nb::dict arrays;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const nb::object& name = output_names_[i];
      arrays[name] = out.contains(name) ? nb::object(out[name]) : to_array(outputs[i].second);
    }
    return arrays;
  }

 private:
  std::vector<Tensor> to_inputs(const nb::tuple& arrays, std::vector<nb::object>& owners) const {
    // With a wrong count the tensors stay blank, and the model says what it takes.
    std::vector<Tensor> inputs(arrays.size());
    if (inputs.size() != input_names_.size()) return inputs;
    owners.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = to_tensor(arrays[i], model_.inputs()[i], owners);
    }
    return inputs;
  }

  const TensorInfo* find_input(const std::string& name) const {
    for (const auto* infos : {&model_.inputs(), &model_.optional_inputs()}) {
      const auto found = std::ranges::find(*infos, name, &TensorInfo::name);
      if (found != infos->end()) return &*found;
    }
    return nullptr;
  }

  Model model_;
  std::vector<nb::object> input_names_, output_names_;
};

nb::dict evaluate(const Binding& self, const nb::dict& feeds) {
  return from_named(
      self.with_feeds(feeds, [&](const auto& inputs) { return self.model().evaluate(inputs); }));
}

nb::tuple explain(const Binding& self, const nb::dict& feeds, const NamedSizes& sizes) {
  return from_report(self.with_feeds(
      feeds, [&](const auto& inputs) { return self.model().explain(inputs, sizes); }));
}

nb::tuple profile(const Binding& self, const nb::dict& feeds) {
  return from_report(
      self.with_feeds(feeds, [&](const auto& inputs) { return self.model().profile(inputs); }));
}

nb::bytes lower(const Binding& self, int level, const nb::dict& feeds) {
  const std::string bytes = self.with_feeds(feeds, [&](const auto& inputs) {
    return self.model().lower(static_cast<Level>(level), inputs);
  });
  return nb::bytes(bytes.data(), bytes.size());
}

std::filesystem::path to_path(const nb::bytes& path) {
  return std::string_view(path.c_str(), path.size());
}

void save_onnx(const Binding& self, const nb::bytes& path, const nb::dict& feeds) {
  const std::filesystem::path file = to_path(path);
  self.with_feeds(feeds, [&](const auto& inputs) { self.model().save_onnx(file, inputs); });
}

nb::list save(const Binding& self, const nb::bytes& path, std::string target, bool weights_beside) {
  const std::filesystem::path file = to_path(path);
  return to_list(
      without_gil([&] { return self.model().save(file, {std::move(target), weights_beside}); }),
      [](const std::filesystem::path& written) { return nb::bytes(written.c_str()); });
}

/// Lets Ctrl-C end a loop. Taking the GIL is slow if another thread has it, so that is done seldom.
void check_signals() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{100};
  thread_local Clock::time_point last = Clock::now();
  if (Clock::now() - last < kInterval) return;
  const nb::gil_scoped_acquire acquired;
  last = Clock::now();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void make_options(Options* self, int threads, std::vector<std::string> outputs, bool precompile,
                  std::string isa, std::vector<std::string> assume, bool assume_finite,
                  std::string entry, std::string device) {
  new (self)
      Options{threads,       std::move(outputs), precompile,    std::move(isa),   std::move(assume),
              assume_finite, std::move(entry),   check_signals, std::move(device)};
}

Binding compile_recording(const traced::Recording& recording, const Options& options) {
  return Binding(without_gil([&] { return compile(recording, options); }));
}

Binding compile_source(const nb::bytes& source, bool is_path, const nb::dict& external,
                       const Options& options) {
  const HeldFiles files = hold(source, external);
  return Binding(without_gil([&] {
    return is_path ? compile(std::filesystem::path(files.model.view), options)
                   : compile(files, options);
  }));
}

Binding compile_piece(const nb::bytes& model, const nb::bytes& folder, Options options) {
  options.data_folder = std::string_view(folder.c_str(), folder.size());
  const std::span bytes(model.c_str(), model.size());
  return Binding(without_gil([&] { return compile(std::as_bytes(bytes), options); }));
}

Binding load_library(const nb::bytes& path, int threads, const nb::bytes& weights) {
  const std::filesystem::path file = to_path(path);
  const LoadOptions options{threads, to_path(weights), check_signals};
  return Binding(without_gil([&] { return load(file, options); }));
}

void define_error(nb::module_& module) {
  const nb::object type = checked(PyErr_NewExceptionWithDoc(
      "tilefold.Error", "A mistake in a model, its inputs or the options.", nullptr, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* raised) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(raised), to_str(error.what()).ptr());
        }
      },
      type.inc_ref().ptr());
}

template <const std::vector<TensorInfo>& (Model::*Member)() const>
nb::list infos(const Binding& self) {
  return to_list((self.model().*Member)(), from_info);
}

void define_module(nb::module_& module) {
  nb::set_leak_warnings(false);  // a model may well outlive the interpreter's clean-up
  import_numpy();
  define_error(module);
  module.attr("version") = TILEFOLD_VERSION;
  define_recording(module);
  define_sources(module);
  define_cuda_tensor(module);
  nb::class_<Options>(module, "Options").def("__init__", make_options);
  module.def("compile", compile_source);
  module.def("compile_piece", compile_piece);
  module.def("compile_recording", compile_recording);
  module.def("load", load_library);
  nb::class_<Binding>(module, "Model")
      .def("inputs", infos<&Model::inputs>)
      .def("optional_inputs", infos<&Model::optional_inputs>)
      .def("outputs", infos<&Model::outputs>)
      .def("compilations", [](const Binding& self) { return self.model().compilations(); })
      .def("call", &Binding::call)
      .def("call_into", &Binding::call_into)
      .def("call_on_capsules", &Binding::call_on_capsules)
      .def("run", &Binding::run)
      .def("run_into", &Binding::run_into)
      .def("evaluate", evaluate)
      .def("explain", explain)
      .def("profile", profile)
      .def("lower", lower)
      .def("save", save)
      .def("save_onnx", save_onnx);
}

}  // namespace
}  // namespace tilefold::python

NB_MODULE(_native, module) { tilefold::python::define_module(module); }
