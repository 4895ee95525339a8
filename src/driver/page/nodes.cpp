#include "driver/page/nodes.h"

#include <fmt/format.h>

#include "graph/print.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::page {

SourceNodes::SourceNodes(const graph::Graph& graph, const graph::Nodes& ops,
                         const std::vector<graph::Graph::Output>& outputs,
                         const structured::Program& program)
    : graph_(graph),
      ops_(ops),
      program_(program),
      is_body_(&ops != &graph.nodes()),
      buffers_(program.buffers.size()) {
  for (graph::NodeId id = 0; id < length(ops); ++id) add_op(id);
  for (const structured::Step& step : program.steps) add_step(step);
  for (int position = 0; position < length(program.outputs); ++position)
    add_output(outputs[position], position);
}

int SourceNodes::with_origin(int graph_origin, Node fresh) {
  const auto [entry, is_new] = by_origin_.try_emplace(graph_origin, length(nodes_));
  if (is_new) nodes_.push_back(std::move(fresh));
  return entry->second;
}

void SourceNodes::add_op(graph::NodeId id) {
  const graph::Node& op = ops_[id];
  const auto* input = std::get_if<graph::op::Input>(&op.op);
  int owner = 0;
  if (input == nullptr) {
    owner = with_origin(op.origin, {"op", graph_.origins()[op.origin], true});
  } else if (is_body_) {
    owner = append(nodes_, {"operand", std::to_string(input->position)});
  } else {
    owner = append(nodes_, {"input", graph_.inputs()[input->position].name});
  }
  owners_.push_back(owner);
  nodes_[owner].graph += line_of(graph_, ops_, id) + "\n";
  nodes_[owner].is_fixed = nodes_[owner].is_fixed && op.is_fixed;
  for (const graph::NodeId operand : op.operands) add_use(owner, operand);
  // A body that can never run has no buffers.
  if (input != nullptr && input->position < length(program_.inputs)) {
    nodes_[owner].buffer = program_.inputs[input->position];
    name_buffer(*nodes_[owner].buffer, graph_.facts().simplify(op.shape), owner);
  }
}

void SourceNodes::add_output(const graph::Graph::Output& output, int position) {
  const int node = append(
      nodes_, {.role = is_body_ ? "result" : "output",
               .label = output.name,
               .types = {type_text(graph_, ops_[output.node])},
               .graph = is_body_ ? fmt::format("yield %{}\n", output.node)
                                 : fmt::format("output {:?} = %{}\n", output.name, output.node),
               .buffer = program_.outputs[position]});
  add_use(node, output.node);
}

void SourceNodes::add_use(int reader, graph::NodeId id) {
  // A constant belongs to the first node that uses it, which the others do not depend on.
  if (owners_[id] == reader || std::holds_alternative<graph::op::Constant>(ops_[id].op)) return;
  intern(nodes_[reader].reads, owners_[id]);
  intern(nodes_[owners_[id]].types, type_text(graph_, ops_[id]));
}

void SourceNodes::add_step(const structured::Step& step) {
  const auto add = [&](int origin, const std::vector<structured::View>& results,
                       const std::string& text) {
    // Only the copy of an input that is also an output comes from no op.
    const int node = with_origin(program_.graph_origins[origin], {"op", "copy"});
    nodes_[node].structured += text;
    for (const structured::View& result : results) name_buffer(result.buffer, result.shape, node);
  };
  const auto view_of = [](const structured::Store& store) {
    return structured::View{store.access.buffer,
                            mapped(store.access.dims, [](const auto& dim) { return dim.size; })};
  };
  const std::vector<std::string>& names = program_.facts.dim_names();
  match(
      step,
      [&](const structured::Nest& nest) {
        add(nest.origins.front(), mapped(nest.stores, view_of), to_string(nest, names));
      },
      [&](const structured::Call& call) { add(call.origin, call.outputs, to_string(call, names)); },
      [&](const structured::Control& control) {
        add(control.origin, control.outputs, outline(control, program_.facts));
      });
}

void SourceNodes::name_buffer(structured::BufferId id, const Shape& shape, int node) {
  buffers_[id] = {{"node", node},
                  {"type", fmt::format("{}{}", name(program_.buffers[id].type),
                                       to_string(shape, program_.facts.dim_names()))}};
}

Json SourceNodes::to_json() const {
  const auto from_node = [](const Node& node) {
    return Json{{"role", node.role},
                {"label", node.label},
                {"isFixed", node.is_fixed},
                {"reads", node.reads},
                {"types", node.types},
                {"graph", node.graph},
                {"structured", node.structured},
                {"buffer", node.buffer ? Json(*node.buffer) : Json()}};
  };
  return {{"nodes", mapped(nodes_, from_node)}, {"values", owners_}, {"buffers", buffers_}};
}

std::string outline(const structured::Control& control, const Facts& facts) {
  return to_string(control, std::vector<std::string>(control.bodies.size(), "...\n"),
                   facts.dim_names());
}

}  // namespace tilefold::page
