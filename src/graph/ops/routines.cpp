// Ops that are calls of routines.

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/error.h"

namespace tilefold::graph {

std::pair<Value, Value> top_k(Value value, const Size& k, TopK options) {
  Graph& graph = value.graph();
  require_numbers(value);
  options.axis = normalize_axis(graph, options.axis, value.rank());
  require_nonnegative(graph, {k});
  graph.facts().require(Relation::AtMost, k, value.size(options.axis),
                        graph.rule("k cannot be more than the axis's size"));
  Shape shape = value.shape();
  shape[options.axis] = k;
  // Not folded, since the indices need the call to stay a call.
  const Value values = graph.intern({op::Call{options}, {value.id()}, value.type(), shape});
  return {values, graph.intern({op::Result{1}, {values.id()}, DType::Int64, shape})};
}

Value scan(Value value, Scan options) {
  require_numbers(value);
  options.axis = normalize_axis(value.graph(), options.axis, value.rank());
  return add_node(op::Call{options}, value, value.type(), value.shape());
}

// Totals of 64 bits take narrower updates as they are, which spares a wide copy of those.
Value scatter(Value data, Value indices, Value updates, Scatter::Kind kind) {
  ensure(data.rank() == 2 && indices.rank() == 1 && updates.rank() == 2 &&
             indices.type() == DType::Int64,
         "a scatter takes rows and their int64 indices");
  Graph& graph = data.graph();
  const bool is_total = kind == Scatter::Kind::Add && size_of(data.type()) == 8 &&
                        is_float(data.type()) == is_float(updates.type());
  const DType type = is_total ? data.type() : common_type(std::vector{data, updates});
  const std::string rule = graph.rule("the updates must match the indices and the data");
  graph.facts().require(Relation::Equal, updates.size(0), indices.size(0), rule);
  graph.facts().require(Relation::Equal, updates.size(1), data.size(1), rule);
  return add_node(op::Call{Scatter{kind}}, std::vector{data, indices, updates}, type, data.shape());
}

BufferId lower(const op::Call& op, const Node& node, Lowering& lowering) {
  structured::Call call{
      .routine = op.routine, .inputs = lowering.operands(node), .origin = lowering.origin(node)};
  const Shape shape = lowering.shape(node);
  const BufferId result = lowering.add_buffer(node.type, shape);
  call.outputs.push_back({result, shape});
  if (std::holds_alternative<TopK>(op.routine)) {
    call.outputs.push_back({lowering.add_buffer(DType::Int64, shape), shape});
  }
  lowering.program().steps.emplace_back(std::move(call));
  return result;
}

BufferId lower(const op::Result& op, const Node& node, Lowering& lowering) {
  // The buffers of a node's results are consecutive.
  return lowering.buffer(node.operands[0]) + op.position;
}

}  // namespace tilefold::graph
