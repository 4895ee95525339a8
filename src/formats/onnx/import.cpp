#include "formats/onnx/import.h"

#include "formats/onnx/ops/table.h"
#include "shape/assumption.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::onnx {
namespace {

struct Output {
  std::string name;
  ValueId id;
};

std::vector<Output> chosen_outputs(const Model& model, const std::vector<std::string>& names) {
  std::vector<Output> all;
  std::map<std::string_view, ValueId> by_name;
  for (int k = 0; k < length(model.outputs); ++k) {
    all.push_back({model.outputs[k].name, model.definition->outputs[k]});
    by_name[model.outputs[k].name] = all.back().id;
  }
  if (names.empty()) return all;
  return mapped(names, [&](const std::string& name) {
    if (!by_name.contains(name)) fail("the model has no output \"{}\"", name);
    return Output{name, by_name[name]};
  });
}

std::vector<const Node*> needed_nodes(const Definition& definition,
                                      const std::vector<Output>& outputs) {
  std::vector<bool> needed(definition.value_count);
  for (const Output& output : outputs) needed[output.id] = true;
  std::vector<const Node*> nodes;
  for (auto node = definition.nodes.rbegin(); node != definition.nodes.rend(); ++node) {
    const auto is_needed = [&](ValueId id) { return id != kAbsent && needed[id]; };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    nodes.push_back(&*node);
    for (const auto* ids : {&node->inputs, &node->captures}) {
      for (const ValueId id : *ids) {
        if (id != kAbsent) needed[id] = true;
      }
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// Counts the unsupported ops in `node` and the graphs within it.
void count_unsupported(const ModelProto& model, const NodeProto& node, Opset opset,
                       std::map<std::string, int>& counts) {
  const OpName& op = node.op;
  if (const OpImporter* importer = find_importer(op)) {
    if (opset <= 0) fail("the model does not say which opset it uses; it may be cut short");
    if (opset > kNewestOpset) {
      fail("opset {} is unsupported: the newest that tilefold knows is {}", opset, kNewestOpset);
    }
    if (opset < importer->first_opset) {
      ++counts[fmt::format("{} before opset {}", op.type, importer->first_opset)];
    }
  } else if (!model.functions.contains(op)) {
    ++counts[op.domain.empty() ? op.type : fmt::format("{}.{}", op.domain, op.type)];
  }
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphProto>>(&attribute)) {
      for (const NodeProto& inner : (*graph)->nodes) count_unsupported(model, inner, opset, counts);
    }
  }
}

void check_nodes(const Definition& definition, const std::vector<const Node*>& nodes) {
  std::map<std::string, int> counts;
  for (const Node* node : nodes) {
    count_unsupported(*definition.proto, *node->proto, node->opset, counts);
  }
  std::string list;
  for (const auto& [op, count] : counts) {
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", op, count);
  }
  if (!list.empty()) fail("unsupported ops: {}", list);
}

std::string axis_name(const std::string& input, int axis, const Dimension& dimension) {
  const bool has_name = !dimension.name.empty() && dimension.name != "?";
  return has_name ? dimension.name : fmt::format("{}.{}", input, axis);
}

/// Adds the axes whose sizes `input` leaves open, with the sizes that `shape` gives them.
void add_open_axes(const Declaration& input, const Shape& shape, std::vector<NamedSize>& axes) {
  if (!input.shape || input.shape->size() != shape.size()) return;
  for (int axis = 0; axis < length(shape); ++axis) {
    const Dimension& dimension = (*input.shape)[axis];
    if (!dimension.size) axes.push_back({axis_name(input.name, axis, dimension), shape[axis]});
  }
}

class Importer {
 public:
  Importer(const Model& model, const ImportOptions& options, graph::Graph& graph)
      : model_(model),
        definition_(*model.definition),
        options_(options),
        graph_(graph),
        values_(definition_.value_count) {}

  void add_inputs() {
    graph::NeedsSpecialization unranked;
    for (int k = 0; k < length(model_.inputs); ++k) {
      const Declaration& input = model_.inputs[k];
      std::optional<Value>& value = values_[definition_.inputs[k]];
      graph_.set_origin(fmt::format("input \"{}\"", input.name));
      if (options_.fixed_contents.contains(input.name)) {
        const Tensor& contents = options_.fixed_contents.at(input.name);
        check_type(input, contents.type());
        check_shape(input, contents.shape());
        value = constant(graph_, contents);
      } else if (input.has_default && !options_.overridden.contains(input.name)) {
        continue;
      } else if (const std::optional<Shape> shape = input_shape(input)) {
        value = graph_.add_input(input.name, *input.type, *shape);
      } else {
        unranked.shapes.push_back(input.name);
      }
    }
    if (!unranked.shapes.empty()) throw unranked;
  }

  /// Assumptions come first, so that a call which breaks one is refused before it breaks a guess.
  void add_input_facts() {
    std::vector<NamedSize> axes;
    for (int k = 0; k < length(model_.inputs); ++k) {
      if (const std::optional<Value>& value = values_[definition_.inputs[k]]) {
        add_open_axes(model_.inputs[k], value->shape(), axes);
      } else if (const std::optional<Tensor> tensor = default_value(model_, k)) {
        add_open_axes(model_.inputs[k], {tensor->shape().begin(), tensor->shape().end()}, axes);
      }
    }
    for (const std::string& text : options_.assume) assume(graph_.facts(), text, axes);

    std::map<std::string_view, Size> first_named;
    const std::vector<std::string>& names = graph_.facts().dim_names();
    for (int id = 0; id < length(names); ++id) {
      const Size& first = first_named.emplace(names[id], Symbol::dim(id)).first->second;
      graph_.facts().guess(Relation::Equal, first, Symbol::dim(id), Confidence::Plausible);
    }
  }

  void add_node(const Node& node) {
    graph_.set_origin(describe(node));
    Call call(graph_, node, mapped(node.inputs, [&](ValueId id) {
                return id == kAbsent ? std::nullopt : std::optional(value(id));
              }));
    const std::vector<Value> results = run(find_importer(node.proto->op), call);
    call.check_all_used();
    for (int k = 0; k < length(node.outputs); ++k) {
      if (node.outputs[k] == kAbsent) continue;
      if (k >= length(results)) graph_.fail("output {} is unsupported", k);
      values_[node.outputs[k]] = results[k];
    }
  }

  /// Initialisers enter the graph at their first use.
  Value value(ValueId id) {
    if (!values_[id]) {
      const NamedTensor& initializer = *definition_.initializers.at(id);
      if (const auto* unsupported = std::get_if<Unsupported>(&initializer.contents)) {
        fail("initialiser \"{}\": {} is unsupported", initializer.name, unsupported->what);
      }
      values_[id] = constant(graph_, std::get<Tensor>(initializer.contents));
    }
    return *values_[id];
  }

 private:
  std::vector<Value> run(const OpImporter* importer, Call& call) const {
    try {
      return match(importer->import, [&](auto import) { return std::vector<Value>{import(call)}; });
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      // Size arithmetic and allocation fail without knowing the node.
      if (std::string_view(error.what()).starts_with("node \"")) throw;
      graph_.fail(error.what());
    }
  }

  static void check_type(const Declaration& input, DType type) {
    if (type != *input.type) {
      fail("input \"{}\" must be {}, but is {}", input.name, name(*input.type), name(type));
    }
  }

  static void check_shape(const Declaration& input, const std::vector<std::int64_t>& shape) {
    if (!input.shape) return;
    if (shape.size() != input.shape->size()) {
      fail("input \"{}\" must have rank {}, but has rank {}", input.name, input.shape->size(),
           shape.size());
    }
    for (int axis = 0; axis < length(shape); ++axis) {
      const std::optional<std::int64_t> size = (*input.shape)[axis].size;
      if (size && *size != shape[axis]) {
        fail("axis {} of input \"{}\" must be {}, but is {}", axis, input.name, *size, shape[axis]);
      }
    }
  }

  std::optional<Shape> input_shape(const Declaration& input) {
    if (options_.fixed_shapes.contains(input.name)) {
      const std::vector<std::int64_t>& shape = options_.fixed_shapes.at(input.name);
      check_shape(input, shape);
      return Shape(shape.begin(), shape.end());
    }
    if (!input.shape && !options_.ranks.contains(input.name)) return std::nullopt;
    int axis = 0;
    return mapped(
        input.shape ? *input.shape : std::vector<Dimension>(options_.ranks.at(input.name)),
        [&](const Dimension& dimension) { return input_size(input.name, axis++, dimension); });
  }

  Size input_size(const std::string& input, int axis, const Dimension& dimension) {
    if (dimension.size) return *dimension.size;
    return graph_.facts().add_dim(axis_name(input, axis, dimension),
                                  fmt::format("axis {} of input \"{}\"", axis, input));
  }

  const Model& model_;
  const Definition& definition_;
  const ImportOptions& options_;
  graph::Graph& graph_;
  std::vector<std::optional<Value>> values_;
};

}  // namespace

graph::Graph import(const Model& model, const ImportOptions& options) {
  const std::vector<Output> outputs = chosen_outputs(model, options.outputs);
  const std::vector<const Node*> nodes = needed_nodes(*model.definition, outputs);
  check_nodes(*model.definition, nodes);

  graph::Graph graph(options.needed);
  Importer importer(model, options, graph);
  importer.add_inputs();
  importer.add_input_facts();
  for (const Node* node : nodes) importer.add_node(*node);
  for (const Output& output : outputs) graph.add_output(output.name, importer.value(output.id));
  return graph;
}

void check_supported(const Model& model, const std::vector<std::string>& outputs) {
  check_nodes(*model.definition, needed_nodes(*model.definition, chosen_outputs(model, outputs)));
}

void check_assumptions(const Model& model, const std::vector<std::string>& assume) {
  Facts facts;
  std::vector<NamedSize> axes;
  for (const Declaration& input : model.inputs)
    add_open_axes(input, Shape(input.shape ? input.shape->size() : 0), axes);
  for (auto& [name, size] : axes) size = facts.add_dim(name, name);
  for (const std::string& text : assume) tilefold::assume(facts, text, axes);
}

std::optional<Tensor> default_value(const Model& model, int slot) {
  if (!model.inputs[slot].has_default) return std::nullopt;
  const Definition& definition = *model.definition;
  const auto* tensor =
      std::get_if<Tensor>(&definition.initializers.at(definition.inputs[slot])->contents);
  return tensor == nullptr ? std::nullopt : std::optional(*tensor);
}

}  // namespace tilefold::onnx
