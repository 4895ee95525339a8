#include "formats/common/model.h"

#include "graph/composites/shapes.h"
#include "graph/deposits.h"
#include "shape/assumption.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::formats {
namespace {

std::vector<int> chosen_outputs(const Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return graph::axis_range(0, length(model.outputs));
  std::map<std::string_view, int> by_name;
  for (int k = 0; k < length(model.outputs); ++k) by_name[model.outputs[k].name] = k;
  return mapped(names, [&](const std::string& name) {
    if (!by_name.contains(name)) fail("the model has no output \"{}\"", name);
    return by_name[name];
  });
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

void check_type(const Declaration& input, DType type) {
  if (type != *input.type) {
    fail("input \"{}\" must be {}, but is {}", input.name, name(*input.type), name(type));
  }
}

void check_shape(const Declaration& input, const std::vector<std::int64_t>& shape) {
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

std::optional<Shape> input_shape(const Declaration& input, const ImportOptions& options,
                                 Facts& facts) {
  if (options.fixed_shapes.contains(input.name)) {
    const std::vector<std::int64_t>& shape = options.fixed_shapes.at(input.name);
    check_shape(input, shape);
    return Shape(shape.begin(), shape.end());
  }
  if (input.shape) return declared_shape(input, facts);
  if (!options.ranks.contains(input.name)) return std::nullopt;
  const std::vector<Dimension> open(options.ranks.at(input.name));
  return declared_shape({input.name, input.type, open}, facts);
}

InputValues add_inputs(const Model& model, const ImportOptions& options, graph::Graph& graph) {
  InputValues values;
  graph::NeedsSpecialization unranked;
  for (const Declaration& input : model.inputs) {
    std::optional<graph::Value>& value = values.emplace_back();
    graph.set_origin(fmt::format("input \"{}\"", input.name));
    if (options.fixed_contents.contains(input.name)) {
      const Tensor& contents = options.fixed_contents.at(input.name);
      check_type(input, contents.type());
      check_shape(input, contents.shape());
      value = constant(graph, contents);
    } else if (input.has_default && !options.overridden.contains(input.name)) {
      continue;
    } else if (const std::optional<Shape> shape = input_shape(input, options, graph.facts())) {
      value = graph.add_input(input.name, *input.type, *shape);
    } else {
      unranked.shapes.push_back(input.name);
    }
  }
  if (!unranked.shapes.empty()) throw unranked;
  return values;
}

/// Assumptions come first, so that a call which breaks one is refused before it breaks a guess.
void add_input_facts(const Model& model, const InputValues& values, const ImportOptions& options,
                     Facts& facts) {
  std::vector<NamedSize> axes;
  for (int k = 0; k < length(model.inputs); ++k) {
    if (values[k]) {
      add_open_axes(model.inputs[k], values[k]->shape(), axes);
    } else if (const std::optional<Tensor>& tensor = model.inputs[k].default_value) {
      add_open_axes(model.inputs[k], {tensor->shape().begin(), tensor->shape().end()}, axes);
    }
  }
  for (const std::string& text : options.assume) assume(facts, text, axes);

  std::map<std::string_view, Size> first_named;
  const std::vector<std::string>& names = facts.dim_names();
  for (int id = 0; id < length(names); ++id) {
    const Size& first = first_named.emplace(names[id], Symbol::dim(id)).first->second;
    if (options.trusts_names) {
      facts.require(Relation::Equal, first, Symbol::dim(id),
                    fmt::format("the axes named {:?} must be equal", names[id]));
    } else {
      facts.guess(Relation::Equal, first, Symbol::dim(id), Confidence::Plausible);
    }
  }
}

}  // namespace

Shape declared_shape(const Declaration& input, Facts& facts) {
  Shape shape;
  for (const Dimension& dimension : *input.shape) {
    const int axis = length(shape);
    shape.push_back(dimension.size
                        ? Size(*dimension.size)
                        : facts.add_dim(axis_name(input.name, axis, dimension),
                                        fmt::format("axis {} of input \"{}\"", axis, input.name)));
  }
  return shape;
}

graph::Graph import(const Model& model, const ImportOptions& options, const Poll& poll) {
  check_supported(model, options.outputs);
  graph::Graph graph(options.needed);
  graph.set_poll(poll);
  const InputValues inputs = add_inputs(model, options, graph);
  add_input_facts(model, inputs, options, graph.facts());
  const std::vector<int> outputs = chosen_outputs(model, options.outputs);
  add_outputs(graph, mapped(outputs, [&](int k) { return model.outputs[k].name; }),
              model.build(graph, inputs, outputs));
  graph.set_poll({});
  return graph;
}

void check_supported(const Model& model, const std::vector<std::string>& outputs) {
  model.check_ops(chosen_outputs(model, outputs));
}

std::string list_unsupported(const std::map<std::string, int>& counts) {
  std::string list;
  for (const auto& [op, count] : counts) {
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", op, count);
  }
  return "unsupported ops: " + list;
}

void check_assumptions(const Model& model, const std::vector<std::string>& assume) {
  Facts facts;
  std::vector<NamedSize> axes;
  for (const Declaration& input : model.inputs)
    add_open_axes(input, Shape(input.shape ? input.shape->size() : 0), axes);
  for (auto& [name, size] : axes) size = facts.add_dim(name, name);
  for (const std::string& text : assume) tilefold::assume(facts, text, axes);
}

}  // namespace tilefold::formats
