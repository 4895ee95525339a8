#include "graph/print.h"

#include <fmt/ranges.h>

#include "graph/definition.h"
#include "support/containers.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tilefold::graph {
namespace {

constexpr std::int64_t kPrintedElements = 8;

std::string elements(const Tensor& tensor) {
  std::vector<std::string> texts;
  for (std::int64_t i = 0; i < std::min(tensor.count(), kPrintedElements); ++i) {
    texts.push_back(to_string(Scalar::read(tensor.type(), tensor.data(), i)));
  }
  if (tensor.count() > kPrintedElements) texts.emplace_back("...");
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string describe(const Graph& graph, const Op& op, bool is_in_body) {
  const auto text = [&](const auto& sizes) {
    return to_string(graph.facts().simplify(sizes), graph.facts().dim_names());
  };
  return match(
      op,
      [&](const op::Input& op) {
        if (is_in_body) return fmt::format("operand {}", op.position);
        return fmt::format("input {:?}", graph.inputs()[op.position].name);
      },
      [](const op::Constant& op) { return "constant " + elements(op.tensor); },
      [&](const op::Sizes& op) { return "sizes " + text(op.elements); },
      [](const op::Iota&) { return std::string("iota"); },
      [](const op::Elementwise& op) { return std::string(info(op.op).name); },
      [](const op::Reduce& op) {
        return fmt::format("reduce {} over {}", to_string(op.reducer), op.axes);
      },
      [](const op::Contract& op) { return fmt::format("contract {}", fmt::join(op.labels, " ")); },
      [&](const op::Defined& op) {
        const Shape& reduced = op.definition->reduced;
        return reduced.empty() ? std::string("defined") : "defined, reducing " + text(reduced);
      },
      [](const op::Windows& op) {
        return fmt::format("windows strides {} dilations {}", op.strides, op.dilations);
      },
      [](const op::Reshape&) { return std::string("reshape"); },
      [](const op::Transpose& op) { return fmt::format("transpose {}", op.permutation); },
      [](const op::Broadcast&) { return std::string("broadcast"); },
      [&](const op::Slice& op) {
        return fmt::format("slice axis {} start {} step {}", op.axis, text(op.start), op.step);
      },
      [&](const op::Pad& op) { return "pad before " + text(op.before); },
      [](const op::Concat& op) { return fmt::format("concat axis {}", op.axis); },
      [](const op::Gather& op) {
        const auto axes = mapped(op.follows, [](int axis) {
          return axis == op::Gather::kIndexed ? std::string("*") : std::to_string(axis);
        });
        return fmt::format("gather [{}]", fmt::join(axes, ", "));
      },
      [](const op::Call& op) { return "call " + to_string(op.routine); },
      [&](const op::Control& op) {
        return fmt::format("{}{}", name(op.flow), to_string(op.scope, graph.facts().dim_names()));
      },
      [](const op::Result& op) { return fmt::format("result {}", op.position); },
      [](const op::Carried&) { return std::string("carried"); });
}

std::string print_nodes(const Graph& graph, const Nodes& nodes);

std::string print_bodies(const Graph& graph, const op::Control& control) {
  std::string text;
  for (int k = 0; k < length(control.bodies); ++k) {
    const Body& body = *control.bodies[k];
    const std::string results = body.results.empty()
                                    ? "unreachable\n"
                                    : fmt::format("yield %{}\n", fmt::join(body.results, ", %"));
    text += fmt::format(" {} {{\n{}}}", body_name(control.flow, k),
                        indented(print_nodes(graph, body.nodes) + results));
  }
  return text;
}

std::string print_nodes(const Graph& graph, const Nodes& nodes) {
  std::string text;
  int origin = 0;
  for (NodeId id = 0; id < length(nodes); ++id) {
    const Node& node = nodes[id];
    if (node.origin != origin && !graph.origins()[node.origin].empty()) {
      text += fmt::format("# {}\n", graph.origins()[node.origin]);
    }
    origin = node.origin;
    text += line_of(graph, nodes, id);
    if (const auto* op = std::get_if<op::Control>(&node.op)) text += print_bodies(graph, *op);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string type_text(const Graph& graph, const Node& node) {
  return fmt::format("{}{}", name(node.type),
                     to_string(graph.facts().simplify(node.shape), graph.facts().dim_names()));
}

std::string line_of(const Graph& graph, const Nodes& nodes, NodeId id) {
  const Node& node = nodes[id];
  std::string text = fmt::format("%{}: {} = {}", id, type_text(graph, node),
                                 describe(graph, node.op, &nodes != &graph.nodes()));
  if (!node.operands.empty()) text += fmt::format(" (%{})", fmt::join(node.operands, ", %"));
  if (node.tile_shape) text += " in " + to_string(*node.tile_shape);
  return text;
}

std::string to_string(const Graph& graph) {
  std::string text = print_nodes(graph, graph.nodes());
  for (const Graph::Output& output : graph.outputs()) {
    text += fmt::format("output {:?} = %{}\n", output.name, output.node);
  }
  return text;
}

}  // namespace tilefold::graph
