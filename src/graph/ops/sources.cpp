// Ops without operands.

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::graph {

BufferId lower(const op::Input& op, const Node&, Lowering& lowering) {
  return lowering.program().inputs[op.position];
}

Value constant(Graph& graph, Tensor tensor) {
  const DType type = tensor.type();
  Shape shape(tensor.shape().begin(), tensor.shape().end());
  return graph.intern({op::Constant{std::move(tensor)}, {}, type, std::move(shape)});
}

Value constant(Graph& graph, Scalar scalar) {
  Tensor tensor(scalar.type, {});
  scalar.write(tensor.data(), 0);
  return constant(graph, std::move(tensor));
}

Value like(Value model, double value) {
  return constant(model.graph(), Scalar::from_double(model.type(), value));
}

BufferId lower(const op::Constant& op, const Node& node, Lowering& lowering) {
  return append(lowering.program().buffers,
                {structured::Buffer::Role::Constant, node.type, op.tensor.count(), op.tensor});
}

Value from_sizes(Graph& graph, DType type, std::vector<std::int64_t> shape,
                 std::vector<Size> elements) {
  const Shape sizes(shape.begin(), shape.end());
  ensure(!is_float(type) && product(sizes) == length(elements), "sizes must fill their tensor");
  elements = graph.facts().simplify(elements);
  const auto numbers = fixed(elements);
  if (!numbers) return graph.intern({op::Sizes{std::move(elements)}, {}, type, sizes});
  Tensor tensor(type, std::move(shape));
  for (int i = 0; i < length(*numbers); ++i) {
    Scalar::from_int(type, (*numbers)[i]).write(tensor.data(), i);
  }
  return constant(graph, std::move(tensor));
}

BufferId lower(const op::Sizes& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  Size position = 0;
  for (int k = 0; k < length(node.shape); ++k)
    position = position * node.shape[k] + nest.point()[k];
  const auto element = [&](int i) { return nest.body().index(lowering.simplify(op.elements[i])); };
  Expr value = element(length(op.elements) - 1);
  for (int i = length(op.elements) - 2; i >= 0; --i) {
    const Expr candidate = element(i);
    value = select(nest.body().holds({i - position}), candidate, value);
  }
  return nest.finish(structured::cast(value, node.type));
}

Value iota(Graph& graph, const Size& count) {
  require_nonnegative(graph, {count});
  const Value value = graph.intern({op::Iota{}, {}, DType::Int64, {count}});
  const auto number = value.size(0).constant();
  return number && *number <= kSmallCount ? constant(graph, constant_contents(value)) : value;
}

BufferId lower(const op::Iota&, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  return nest.finish(nest.body().index(nest.point()[0]));
}

}  // namespace tilefold::graph
