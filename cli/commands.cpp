#include "commands.h"

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>

#include "compare.h"
#include "formats/npy/npy.h"
#include "inputs.h"
#include "json.h"
#include "support/clock.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/file.h"
#include "support/scalar.h"

namespace tilefold::cli {
namespace {

constexpr std::int64_t kElementsShown = 16;
constexpr int kLeastCalls = 3;

std::string heading(const std::string& name, const Tensor& tensor) {
  return to_string(TensorInfo{
      name, tensor.type(), std::vector<Dimension>(tensor.shape().begin(), tensor.shape().end())});
}

std::string first_elements(const Tensor& tensor) {
  std::vector<std::string> shown;
  for (std::int64_t i = 0; i < std::min(tensor.count(), kElementsShown); ++i) {
    shown.push_back(to_string(Scalar::read(tensor.type(), tensor.data(), i)));
  }
  if (tensor.count() > kElementsShown) shown.emplace_back("...");
  return fmt::format("[{}]", fmt::join(shown, ", "));
}

/// The inputs for `check` and `bench`, which say what they used.
NamedTensors trial_inputs(const Model& model, const Request& request) {
  NamedTensors inputs =
      invent_missing(model, read_inputs(model, request.inputs), request.invention);
  for (const auto& [name, tensor] : inputs) fmt::print("input   {}\n", heading(name, tensor));
  return inputs;
}

template <typename Work>
double milliseconds(Work&& work) {
  return 1e3 * seconds_for(work);
}

void write_text(const std::filesystem::path& path, const std::string& text) {
  try {
    write_file(path, {text});
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

bool is_library(const std::filesystem::path& path) {
  std::string start;
  if (std::error_code unknown; is_regular_file(path, unknown))
    std::ifstream(path) >> std::setw(SELFMAG) >> start;
  return start == ELFMAG || has_extension(path, ".so");
}

Model open_model(const Request& request) {
  const Options& options = request.options;
  if (!is_library(request.model)) return compile(request.model, options);
  if (!options.outputs.empty() || !options.assume.empty() || options.assume_finite ||
      !options.isa.empty() || !options.entry.empty() || options.device != "cpu") {
    fail("{}: a library is compiled already, so it takes no option of the compiler's but --threads",
         request.model.string());
  }
  return load(request.model, {.threads = options.threads});
}

}  // namespace

int run(const Request& request) {
  const Model model = open_model(request);
  const bool to_array = has_extension(request.output, ".npy");
  if (to_array && model.outputs().size() != 1) {
    fail("{}: a .npy file holds one array, but there are {} outputs; write a .npz file{}",
         request.output.string(), model.outputs().size(),
         is_library(request.model) ? "" : ", or choose one with --only");
  }
  const NamedTensors outputs = model.run(read_inputs(model, request.inputs));
  if (to_array) {
    npy::write_array(request.output, outputs.front().second);
  } else if (!request.output.empty()) {
    npy::write_archive(request.output, outputs);
  } else {
    for (const auto& [name, tensor] : outputs) {
      fmt::print("{} = {}\n", heading(name, tensor), first_elements(tensor));
    }
  }
  return EXIT_SUCCESS;
}

int explain(const Request& request) {
  const Model model = compile(request.model, request.options);
  const NamedTensors given = read_inputs(model, request.inputs);
  const Report report = request.profile
                            ? model.profile(invent_missing(model, given, request.invention))
                            : model.explain(given, request.invention.sizes);
  if (!request.output.empty()) write_text(request.output, report.html());
  if (request.json) fmt::print("{}\n", to_json(model, report));
  if (request.json || !request.output.empty()) return EXIT_SUCCESS;
  for (const TensorInfo& input : model.inputs()) fmt::print("input   {}\n", to_string(input));
  for (const TensorInfo& output : model.outputs()) fmt::print("output  {}\n", to_string(output));
  fmt::print("\n{}", to_string(report));
  return EXIT_SUCCESS;
}

int check(const Request& request) {
  const Model model = compile(request.model, request.options);
  const NamedTensors inputs = trial_inputs(model, request);
  const NamedTensors actual = model.run(inputs), expected = model.evaluate(inputs);
  bool agrees = true;
  for (int i = 0; i < length(actual); ++i) {
    const auto& [name, tensor] = actual[i];
    const Comparison comparison = compare(tensor, expected[i].second, request.tolerance);
    fmt::print("output  {} {}\n", heading(name, tensor), comparison.remark);
    agrees = agrees && comparison.agrees;
  }
  return agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}

int bench(const Request& request) {
  std::optional<Model> model;
  const double compiling = milliseconds([&] { model = open_model(request); });
  const NamedTensors inputs = trial_inputs(*model, request);
  const auto call = [&] { model->run(inputs); };
  const double first = milliseconds(call);
  std::vector<double> times;
  for (double spent = 0; spent < 1e3 * request.seconds || length(times) < kLeastCalls;) {
    spent += times.emplace_back(milliseconds(call));
  }
  std::ranges::sort(times);
  fmt::print("compile     {:10.4g} ms\n", compiling);
  fmt::print("first call  {:10.4g} ms, with {} kernel variants compiled\n", first,
             model->compilations());
  fmt::print("median      {:10.4g} ms of {} calls\n", times[times.size() / 2], times.size());
  fmt::print("fastest     {:10.4g} ms\n", times.front());
  return EXIT_SUCCESS;
}

int compile_library(const Request& request) {
  for (const auto& path :
       compile(request.model, request.options).save(request.output, request.saving))
    fmt::print("wrote {}\n", path.string());
  return EXIT_SUCCESS;
}

int lower(const Request& request) {
  const bool is_onnx = request.level == Level::Onnx;
  if (is_onnx && request.output.empty() && isatty(STDOUT_FILENO) != 0)
    fail("an ONNX model is no text, so name a file for it with -o");
  const Model model = compile(request.model, request.options);
  const NamedTensors inputs = read_inputs(model, request.inputs);
  if (request.output.empty()) {
    fmt::print("{}", model.lower(request.level, inputs));
  } else if (is_onnx) {
    model.save_onnx(request.output, inputs);
  } else {
    write_text(request.output, model.lower(request.level, inputs));
  }
  return EXIT_SUCCESS;
}

}  // namespace tilefold::cli
