#include "formats/tosa/read.h"

#include "formats/tosa/import.h"
#include "support/containers.h"
#include "support/limits.h"

namespace tilefold::tosa {
namespace {

formats::Declaration declare(const std::string& name, const mlir::Type& type) {
  formats::Declaration declaration{.name = name, .type = type.element.storage};
  if (type.shape) {
    declaration.shape = mapped(*type.shape, [](std::int64_t size) {
      return size == mlir::kDynamic ? formats::Dimension() : formats::Dimension{size};
    });
  }
  return declaration;
}

formats::Declaration declare_input(const mlir::Module& module, const std::string& name,
                                   const mlir::Value& argument) {
  const mlir::Type& type = argument.type;
  if (!type.element.storage || type.kind == mlir::Type::Kind::Element) {
    fail_at(module, argument.position,
            fmt::format("input \"{}\": {} is unsupported", name, to_string(type)));
  }
  if (type.shape && type.shape->size() > kMaxRank) {
    fail_at(module, argument.position,
            fmt::format("input \"{}\" has rank {}, but the limit is {}", name, type.shape->size(),
                        kMaxRank));
  }
  return declare(name, type);
}

}  // namespace

formats::Model read(Bytes text, std::string_view function) {
  const auto module = std::make_shared<const mlir::Module>(mlir::parse(std::move(text)));
  const mlir::Function* entry = &entry_function(*module, function);
  const mlir::Region& body = *entry->body;
  if (body.results.empty()) fail_at(*module, body.end, "the function has no results");

  formats::Model model;
  for (int k = 0; k < length(body.arguments); ++k) {
    model.inputs.push_back(
        declare_input(*module, entry->input_names[k], entry->values[body.arguments[k]]));
  }
  for (int k = 0; k < length(body.results); ++k) {
    model.outputs.push_back(declare(entry->output_names[k], entry->values[body.results[k]].type));
  }
  model.check_ops = [module, entry](const std::vector<int>& outputs) {
    survey(*module, *entry, outputs);
  };
  model.build = [module, entry](graph::Graph& graph, const formats::InputValues& inputs,
                                const std::vector<int>& outputs) {
    const Survey needs = survey(*module, *entry, outputs);
    const std::vector<Value> results =
        Importer(*module, needs, *entry, graph)
            .import(*entry->body, mapped(inputs, [](const auto& input) { return *input; }));
    return mapped(outputs, [&](int k) { return results[k]; });
  };
  return model;
}

}  // namespace tilefold::tosa
