#pragma once

// What the ops use to lower themselves.

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "structured/program.h"

namespace tilefold::graph {

using structured::BufferId;
using structured::Expr;
using structured::Predicate;

/// Builds a program from nodes that are lowered in the graph's order.
class Lowering {
 public:
  /// `nodes` are the graph's own, or those of a body within it.
  Lowering(const Graph& graph, const Nodes& nodes) : graph_(graph), nodes_(nodes) {}

  void add_input(const Port& input);
  /// Each comes after its operands.
  void lower_all(const std::vector<NodeId>& ids);
  /// Lowers a node whose operands have been lowered. It need not be in the graph.
  BufferId lower(const Node& node);
  /// Makes `buffer`, which holds `node`'s value, the next output.
  void add_output(std::string name, const Node& node, BufferId buffer);

  const Graph& graph() const { return graph_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  structured::Program& program() { return program_; }
  Shape shape(const Node& node) const { return graph_.facts().simplify(node.shape); }
  Shape shape(NodeId id) const { return shape(nodes_[id]); }
  Size simplify(const Size& size) const { return graph_.facts().simplify(size); }

  BufferId buffer(NodeId id);
  std::vector<structured::View> operands(const Node& node);
  /// A buffer for a tensor of this type and shape.
  BufferId add_buffer(DType type, const Shape& shape,
                      structured::Buffer::Role role = structured::Buffer::Role::Intermediate);
  /// The value of each element, if the node is a constant whose elements are all the same.
  std::optional<Scalar> splat(NodeId id);
  /// `node`'s origin as the program numbers it.
  int origin(const Node& node);

 private:
  const Graph& graph_;
  const Nodes& nodes_;
  structured::Program program_;
  std::unordered_map<NodeId, BufferId> buffers_;
  std::unordered_map<NodeId, std::optional<Scalar>> splats_;
  std::unordered_map<int, int> origins_;
};

/// Builds a nest for `node`. Its loops are the kept ones and then the reduced ones.
class NestBuilder {
 public:
  NestBuilder(Lowering& lowering, const Node& node, const Shape& kept, const Shape& reduced = {});
  /// With a kept loop for each of the node's axes.
  NestBuilder(Lowering& lowering, const Node& node)
      : NestBuilder(lowering, node, lowering.shape(node)) {}

  structured::Body& body() { return nest_.body; }
  /// The position along each kept loop.
  std::vector<Size> point() const;

  Expr load(NodeId operand, const std::vector<Size>& indices, Predicate predicate = {});
  /// Loads with axis `k` following loop `loops[k]`, or standing still where its size is 1.
  Expr load_along(NodeId operand, const Axes& loops);
  /// Loads with the operand's axes following the last kept loops.
  Expr load_broadcast(NodeId operand);

  /// Ends the nest by storing `value` at `point()` in a new buffer.
  BufferId finish(Expr value) { return finish({&value, 1}); }
  /// The same for several values, whose buffers are consecutive.
  BufferId finish(std::span<const Expr> values);
  /// The same for the reduction of `element` over the reduced loops, if there are any. Half types
  /// are reduced in float32.
  BufferId finish_reduction(const structured::Reducer& reducer, Expr element);
  /// Ends the nest by storing `value` in a part of `buffer`, which has the node's shape.
  void finish(Expr value, BufferId buffer, const std::vector<Size>& indices);

 private:
  Lowering& lowering_;
  const Node& node_;
  int kept_;
  structured::Nest nest_;
};

/// Gives the node's nest the sizes of its tile shape, if it has one.
void size_tiles(structured::Nest& nest, const Node& node);

/// A program whose one output is `node`, which must not depend on an input's contents.
structured::Program lower_alone(const Graph& graph, const Node& node);

structured::Program lower(const Graph& graph, const Body& body);

// Each emits the steps for a node and returns the buffer with its value. They are in ops/.
BufferId lower(const op::Input& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Constant& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Sizes& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Iota& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Elementwise& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Reduce& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Contract& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Defined& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Windows& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Reshape& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Transpose& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Broadcast& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Slice& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Pad& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Concat& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Gather& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Call& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Control& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Result& op, const Node& node, Lowering& lowering);
BufferId lower(const op::Carried& op, const Node& node, Lowering& lowering);

}  // namespace tilefold::graph
