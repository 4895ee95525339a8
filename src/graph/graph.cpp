#include "graph/graph.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold::graph {
namespace {

// Size expressions can grow with each node, as through a chain of strided slices, and multiplying
// out a shape's sums can square their length. Past these bounds the sizes are fixed instead.
constexpr std::int64_t kMaxComplexity = 200;
constexpr double kMaxCountTerms = 1024;
// A broadcast may also mention each of this many symbols once.
constexpr std::int64_t kMaxBroadcastOperands = 1000;

void bound_sizes(const Graph& graph, const Node& node) {
  const std::int64_t operands =
      std::min<std::int64_t>(length(graph.facts().dim_names()), kMaxBroadcastOperands);
  for (const Size& size : sizes(node)) {
    if (size.complexity() > kMaxComplexity + 2 * operands) specialize(graph, {}, {size});
  }
  double count_terms = 1;
  for (const Size& size : node.shape) {
    count_terms *= std::max(length(size.terms()) + (size.offset() != 0 ? 1 : 0), 1);
  }
  if (count_terms > kMaxCountTerms) specialize(graph, {}, node.shape);
}

bool is_control(const Node& node) {
  return std::holds_alternative<op::Control>(node.op) ||
         std::holds_alternative<op::Carried>(node.op);
}

bool is_fixed(const Graph& graph, const Node& node) {
  return !is_control(node) && !std::holds_alternative<op::Input>(node.op) &&
         !std::holds_alternative<op::Call>(node.op) &&
         std::ranges::all_of(node.operands, [&](NodeId id) { return graph[id].is_fixed; }) &&
         fixed(sizes(node));
}

}  // namespace

Shape Value::shape() const { return graph_->facts().simplify(node().shape); }

Size Value::size(int axis) const {
  const int index = axis < 0 ? axis + rank() : axis;
  if (index < 0 || index >= rank())
    graph_->fail("a tensor of rank {} has no axis {}", rank(), axis);
  return graph_->facts().simplify(node().shape[index]);
}

Value Graph::add_input(std::string name, DType type, Shape shape) {
  const Value value = intern({op::Input{length(inputs_)}, {}, type, shape});
  inputs_.push_back({std::move(name), type, std::move(shape)});
  return value;
}

void Graph::add_output(std::string name, Value value, std::optional<Port> deposited) {
  outputs_.push_back({std::move(name), value.id(), std::move(deposited)});
}

Value Graph::intern(Node node) {
  if (length(node.shape) > kMaxRank) {
    fail("a tensor has rank {}, and the limit is {}", node.shape.size(), kMaxRank);
  }
  node.shape = facts_.simplify(node.shape);
  bound_sizes(*this, node);
  node.tile_shape = tile_scopes_.shape_for(*this, node);

  const std::uint64_t key = hash(node);
  for (auto [entry, end] = by_hash_.equal_range(key); entry != end; ++entry) {
    if (equivalent(nodes_[entry->second], node)) return {*this, entry->second};
  }
  if (size() == kMaxNodes) fail("the graph is larger than the limit of {} nodes", kMaxNodes);
  node.origin = length(origins_) - 1;
  node.is_fixed = is_fixed(*this, node);
  by_hash_.emplace(key, size());
  nodes_.push_back(std::move(node));
  return {*this, size() - 1};
}

void Graph::retire(NodeId first) {
  for (NodeId id = first; id < size(); ++id) {
    if (nodes_[id].is_fixed) continue;
    const auto [begin, end] = by_hash_.equal_range(hash(nodes_[id]));
    const auto found = std::find_if(begin, end, [&](const auto& it) { return it.second == id; });
    if (found != end) by_hash_.erase(found);
  }
}

void Graph::set_origin(std::string origin) {
  if (poll_) poll_();
  if (origin != origins_.back()) origins_.push_back(std::move(origin));
}

std::string Graph::rule(std::string_view text) const {
  return origin().empty() ? std::string(text) : fmt::format("{}: {}", origin(), text);
}

void Graph::fail(std::string_view message) const { throw Error(rule(message)); }

std::vector<NodeId> dependencies(const Graph& graph, std::vector<NodeId> roots,
                                 const std::function<bool(NodeId)>& is_leaf) {
  std::unordered_set<NodeId> seen;
  while (!roots.empty()) {
    const NodeId id = roots.back();
    roots.pop_back();
    if (!seen.insert(id).second || (is_leaf && is_leaf(id))) continue;
    roots.insert(roots.end(), graph[id].operands.begin(), graph[id].operands.end());
  }
  std::vector<NodeId> ordered(seen.begin(), seen.end());
  std::sort(ordered.begin(), ordered.end());
  return ordered;
}

bool is_decided_by_running(Value value) {
  const Graph& graph = value.graph();
  const auto is_local = [&](const Size& size) { return graph.facts().is_local(size); };
  return std::ranges::any_of(dependencies(graph, {value.id()}), [&](NodeId id) {
    return is_control(graph[id]) || std::ranges::any_of(sizes(graph[id]), is_local);
  });
}

void specialize(const Graph& graph, std::vector<NodeId> nodes, std::vector<Size> sizes) {
  std::set<int> read_inputs;
  for (const NodeId id : dependencies(graph, std::move(nodes))) {
    if (is_control(graph[id])) {
      graph.fail(
          "an operand that decides the program's structure cannot depend on a branch or a loop");
    }
    if (const auto* input = std::get_if<op::Input>(&graph[id].op)) {
      read_inputs.insert(input->position);
    }
    for (const Size& size : graph::sizes(graph[id])) sizes.push_back(size);
  }
  std::set<int> unknown;
  for (const Size& size : sizes) {
    if (graph.facts().is_local(graph.facts().simplify(size))) {
      graph.fail("a size that decides the program's structure cannot depend on a loop or on data");
    }
    for (const Symbol symbol : symbols(graph.facts().simplify(size))) unknown.insert(symbol.id);
  }
  if (read_inputs.empty() && unknown.empty()) return;

  NeedsSpecialization needs;
  const bool has_choice = !unknown.empty() && *unknown.rbegin() >= graph.facts().input_dims();
  const auto is_unknown = [&](const Size& size) {
    return size.symbol() && (has_choice || unknown.contains(size.symbol()->id));
  };
  for (int position = 0; position < length(graph.inputs()); ++position) {
    const Port& input = graph.inputs()[position];
    if (read_inputs.contains(position)) {
      needs.contents.push_back(input.name);
    } else if (std::any_of(input.shape.begin(), input.shape.end(), is_unknown)) {
      needs.shapes.push_back(input.name);
    }
  }
  ensure(!needs.contents.empty() || !needs.shapes.empty(), "a size belongs to no input");
  throw needs;
}

void prune(Graph& graph) {
  std::vector<NodeId> roots =
      mapped(graph.outputs_, [](const auto& output) { return output.node; });
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (std::holds_alternative<op::Input>(graph[id].op)) roots.push_back(id);
  }
  std::vector<NodeId> renamed(graph.size());
  Nodes kept;
  graph.by_hash_.clear();
  for (const NodeId id : dependencies(graph, std::move(roots))) {
    renamed[id] = length(kept);
    Node& node = kept.emplace_back(std::move(graph.nodes_[id]));
    for (NodeId& operand : node.operands) operand = renamed[operand];
    node.shape = graph.facts_.simplify(node.shape);
    graph.by_hash_.emplace(hash(node), renamed[id]);
  }
  graph.nodes_ = std::move(kept);
  for (Graph::Output& output : graph.outputs_) output.node = renamed[output.node];
}

}  // namespace tilefold::graph
