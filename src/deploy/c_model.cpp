#include "deploy/c_model.h"

#include <algorithm>
#include <span>

#include "deploy/dlpack.h"
#include "support/containers.h"

/// A program may link libraries of several releases, and gets each C function from just one of
/// them. So those only call through this table, to which members may be added but never changed.
struct tilefold_model {  // NOLINT(readability-identifier-naming)
  std::size_t table_bytes;
  decltype(&tilefold_input) input, output;
  decltype(&tilefold_run) run;
  decltype(&tilefold_close) close;
};

namespace tilefold {
namespace {

template <typename Work>
const char* error_of(Work&& work) noexcept {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

class Ports {
 public:
  explicit Ports(const std::vector<TensorInfo>& infos) {
    for (const TensorInfo& info : infos) {
      std::vector<std::int64_t>& shape = shapes_.emplace_back();
      for (const Dimension& size : info.shape.value_or(std::vector<Dimension>())) {
        const auto* fixed = std::get_if<std::int64_t>(&size);
        shape.push_back(fixed ? *fixed : -1);
      }
      ports_.push_back({info.name.c_str(), info.type ? to_dlpack(*info.type) : DLDataType{},
                        info.shape ? length(shape) : -1, shape.data()});
    }
  }

  const tilefold_port* at(std::size_t index) const {
    return index < ports_.size() ? &ports_[index] : nullptr;
  }

 private:
  std::vector<std::vector<std::int64_t>> shapes_;
  std::vector<tilefold_port> ports_;
};

struct CModel : tilefold_model {
  std::shared_ptr<const Callable> callable;
  Ports inputs{callable->interface().inputs}, outputs{callable->interface().outputs};

  static const CModel& of(const tilefold_model* model) {
    return *static_cast<const CModel*>(model);
  }
};

/// With a wrong count the tensors stay blank, and the model says what it takes.
std::vector<Tensor> to_tensors(const Callable& model, std::span<const DLTensor> given) {
  const std::vector<TensorInfo>& infos = model.interface().inputs;
  std::vector<Tensor> tensors(given.size());
  for (std::size_t i = 0; given.size() == infos.size() && i < given.size(); ++i) {
    try {
      tensors[i] = from_dlpack(given[i]);
    } catch (const Error& error) {
      fail("{}: input {:?} {}", model.file(), infos[i].name, error.what());
    }
  }
  return tensors;
}

const char* run_from_c(const tilefold_model* self, const DLTensor* inputs, std::size_t input_count,
                       DLManagedTensor** outputs, std::size_t output_count) {
  if ((inputs == nullptr && input_count > 0) || outputs == nullptr)
    return "the pointer to the inputs or to the outputs is null";
  const std::span results(outputs, output_count);
  std::ranges::fill(results, nullptr);
  const char* const error = error_of([&] {
    const Callable& model = *CModel::of(self).callable;
    if (const std::size_t count = model.interface().outputs.size(); count != output_count) {
      fail("{}: the model has {} output{}, but the call has room for {}", model.file(), count,
           count == 1 ? "" : "s", output_count);
    }
    std::vector<Tensor> tensors = model.run(to_tensors(model, {inputs, input_count}), {});
    for (std::size_t i = 0; i < output_count; ++i) results[i] = to_dlpack(std::move(tensors[i]));
  });
  for (DLManagedTensor*& result : results) {
    if (error != nullptr && result != nullptr) result->deleter(std::exchange(result, nullptr));
  }
  return error;
}

constexpr tilefold_model kTable{
    sizeof(tilefold_model),
    [](const tilefold_model* self, std::size_t index) { return CModel::of(self).inputs.at(index); },
    [](const tilefold_model* self, std::size_t index) {
      return CModel::of(self).outputs.at(index);
    },
    run_from_c, [](tilefold_model* self) { delete &CModel::of(self); }};

}  // namespace

const char* give_to_c(tilefold_model** model,
                      const std::function<std::shared_ptr<const Callable>()>& make) {
  if (model == nullptr) return "the pointer to the model is null";
  *model = nullptr;
  return error_of([&] { *model = new CModel{kTable, make()}; });
}

}  // namespace tilefold

const tilefold_port* tilefold_input(const tilefold_model* model, size_t index) {
  return model ? model->input(model, index) : nullptr;
}

const tilefold_port* tilefold_output(const tilefold_model* model, size_t index) {
  return model ? model->output(model, index) : nullptr;
}

const char* tilefold_run(const tilefold_model* model, const DLTensor* inputs, size_t input_count,
                         DLManagedTensor** outputs, size_t output_count) {
  if (model != nullptr) return model->run(model, inputs, input_count, outputs, output_count);
  if (outputs != nullptr) std::fill_n(outputs, output_count, nullptr);
  return "the model is null";
}

void tilefold_close(tilefold_model* model) {
  if (model != nullptr) model->close(model);
}
