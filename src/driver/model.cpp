#include "tilefold/model.h"

#include <string_view>

#include "driver/compiled_model.h"
#include "driver/reading.h"
#include "driver/recorded.h"
#include "driver/saving/save.h"
#include "formats/onnx_export/encode.h"

namespace tilefold {
namespace {

/// For the members that need the model's source.
template <typename Work>
auto with_compiler(const Callable& model, Work&& work) {
  return guarded(model.file(), [&] {
    const auto* compiled = dynamic_cast<const CompiledModel*>(&model);
    if (compiled == nullptr)
      fail("a compiled library holds no graph, and can only be run; use the model's source");
    return work(*compiled);
  });
}

template <typename Read>
Model compile_what(const std::string& file, const Options& options, Read&& read) {
  return ModelAccess::make(
      guarded(file, [&] { return std::make_shared<CompiledModel>(file, read(), options); }));
}

}  // namespace

const std::vector<TensorInfo>& Model::inputs() const { return callable_->interface().inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return callable_->interface().outputs; }
const std::vector<TensorInfo>& Model::optional_inputs() const {
  return callable_->interface().optional_inputs;
}

std::vector<Tensor> Model::run(const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& out) const {
  return callable_->run(inputs, out);
}

NamedTensors Model::run(const NamedTensors& inputs, const NamedTensors& out) const {
  return callable_->run(inputs, out);
}

NamedTensors Model::evaluate(const NamedTensors& inputs) const {
  return with_compiler(*callable_, [&](const auto& model) { return model.evaluate(inputs); });
}

Report Model::explain(const NamedTensors& inputs, const NamedSizes& sizes) const {
  return with_compiler(*callable_, [&](const auto& model) { return model.explain(inputs, sizes); });
}

Report Model::profile(const NamedTensors& inputs) const {
  return with_compiler(*callable_, [&](const auto& model) { return model.profile(inputs); });
}

std::string Model::lower(Level level, const NamedTensors& inputs) const {
  return with_compiler(*callable_, [&](const CompiledModel& model) {
    return to_string(model.source(), *model.inspect(inputs).compilation, level);
  });
}

void Model::save_onnx(const std::filesystem::path& path, const NamedTensors& inputs) const {
  with_compiler(*callable_, [&](const CompiledModel& model) {
    onnx_export::save(to_onnx(model.source(), *model.inspect(inputs).compilation), path);
  });
}

std::vector<std::filesystem::path> Model::save(const std::filesystem::path& path,
                                               const SaveOptions& options) const {
  return with_compiler(*callable_,
                       [&](const auto& model) { return save_library(model, path, options); });
}

int Model::compilations() const {
  const auto* compiled = dynamic_cast<const CompiledModel*>(callable_.get());
  return compiled ? compiled->source().backend->compiled_variants() : 0;
}

Model compile(const std::filesystem::path& path, const Options& options) {
  return compile_what(path.string(), options, [&] { return read_file(path, options.entry); });
}

Model compile(std::span<const std::byte> bytes, const Options& options) {
  const std::string_view view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return compile_what("", options,
                      [&] { return read_bytes(view, options.entry, options.data_folder); });
}

Model compile(const HeldFiles& files, const Options& options) {
  return compile_what("", options, [&] { return read_held(files, options.entry); });
}

Model compile(const traced::Recording& recording, const Options& options) {
  refuse_entry(options.entry);
  return compile_what("", options, [&] { return to_model(recording.finished_script()); });
}

}  // namespace tilefold
