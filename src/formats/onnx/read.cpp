#include "formats/onnx/read.h"

#include "formats/onnx/definition.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold::onnx {
namespace {

Declaration declare_input(const ValueProto& input, const NamedTensor* initializer) {
  Declaration declaration = input.declaration;
  if (!declaration.type) {
    fail("input \"{}\": {} is unsupported", declaration.name, input.unsupported);
  }
  if (declaration.shape && declaration.shape->size() > kMaxRank) {
    fail("input \"{}\" has rank {}, but the limit is {}", declaration.name,
         declaration.shape->size(), kMaxRank);
  }
  declaration.has_default = initializer != nullptr;
  if (initializer != nullptr && std::holds_alternative<Tensor>(initializer->contents)) {
    declaration.default_value = std::get<Tensor>(initializer->contents);
  }
  return declaration;
}

Model read(Storage storage) {
  const auto definition = std::make_shared<const Definition>(resolve(parse_model(storage)));
  const GraphProto& graph = definition->proto->graph;
  if (graph.outputs.empty()) fail("the model has no outputs");
  Model model{
      .check_ops = [definition](const auto& outputs) { check_ops(*definition, outputs); },
      .build = [definition](auto&&... arguments) { return build(*definition, arguments...); }};
  for (int k = 0; k < length(graph.inputs); ++k) {
    const auto found = definition->initializers.find(definition->inputs[k]);
    model.inputs.push_back(declare_input(
        graph.inputs[k], found == definition->initializers.end() ? nullptr : found->second));
  }
  for (const ValueProto& output : graph.outputs) model.outputs.push_back(output.declaration);
  return model;
}

}  // namespace

Model read_file(Bytes file, const std::filesystem::path& folder) {
  return read(Storage(std::move(file), folder));
}

// Bytes without an owner are never shared, so each tensor copies its own.
Model read_bytes(std::string_view bytes, const std::filesystem::path& folder) {
  return read(Storage({bytes}, folder.empty() ? std::nullopt : std::optional(folder)));
}

Model read_held(Bytes bytes, std::map<std::string, Bytes> external) {
  return read(Storage(std::move(bytes), std::nullopt, std::move(external)));
}

}  // namespace tilefold::onnx
