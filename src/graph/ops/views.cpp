// Ops that only move elements, and that fuse into loads and stores.

#include <algorithm>

#include "graph/building.h"
#include "graph/lowering.h"
#include "shape/exact.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::graph {
namespace {

/// Up to this many pieces, a concatenation chooses among loads and so fuses into its consumers.
/// With more, each element would pay for too many, so each piece stores its own part.
constexpr int kMaxSelectedPieces = 3;

bool has_shape(Value value, const Shape& shape) {
  return value.shape() == value.graph().facts().simplify(shape);
}

Shape windows_shape(Shape shape, const std::vector<WindowAxis>& axes) {
  shape.resize(shape.size() - axes.size());
  for (const WindowAxis& axis : axes) shape.push_back(axis.count);
  for (const WindowAxis& axis : axes) shape.push_back(axis.size);
  return shape;
}

/// An empty tensor fits any empty shape, so equal counts prove little about single axes. Other
/// calls are likely to have what the fuser needs to line the two shapes up.
void guess_how_axes_match(Value value, const Shape& shape) {
  Facts& facts = value.graph().facts();
  // Exporters split an axis as [n / 16, 16].
  for (const Size& size : facts.simplify(shape)) {
    const Factor* quotient = size.factor();
    if (quotient != nullptr && quotient->op == Factor::Op::FloorDiv &&
        !contains(value.shape(), size) && exact_quotient(product(value.shape()), quotient->left)) {
      facts.guess(Relation::Divisible, quotient->left, quotient->right);
    }
  }
  Size before = product(value.shape());
  Size after = product(facts.simplify(shape));
  if (before == after) return;
  cancel_axes(before, after, value.shape());
  if (cancelled(before).symbol() || cancelled(after).symbol())
    facts.guess(Relation::Equal, before, after);
}

}  // namespace

Value reshape(Value value, Shape shape) {
  if (has_shape(value, shape)) return value;
  Graph& graph = value.graph();
  require_nonnegative(graph, shape);
  if (value.made_by<op::Reshape>() != nullptr) value = value.operand(0);
  graph.facts().require(Relation::Equal, product(value.shape()), product(shape),
                        graph.rule("a reshape must keep the number of elements"));
  guess_how_axes_match(value, shape);
  if (has_shape(value, shape)) return value;
  const auto* known = value.made_by<op::Constant>();
  const auto numbers = fixed(graph.facts().simplify(shape));
  if (known != nullptr && numbers) {
    const Tensor& tensor = known->tensor;
    return constant(graph, Tensor(tensor.type(), *numbers, tensor.data(), tensor.owner()));
  }
  return add_node(op::Reshape{}, value, value.type(), shape);
}

BufferId lower(const op::Reshape&, const Node& node, Lowering& lowering) {
  return lowering.buffer(node.operands[0]);
}

Value transpose(Value value, Axes permutation) {
  const Graph& graph = value.graph();
  if (length(permutation) != value.rank()) {
    graph.fail("a permutation of {} axes does not fit a tensor of rank {}", permutation.size(),
               value.rank());
  }
  for (int k = 0; k < value.rank(); ++k) {
    permutation[k] = normalize_axis(graph, permutation[k], value.rank());
    if (position(permutation, permutation[k]) != k) {
      graph.fail("the permutation has axis {} twice", permutation[k]);
    }
  }
  if (std::is_sorted(permutation.begin(), permutation.end())) return value;
  const Shape shape = mapped(permutation, [&](int axis) { return value.size(axis); });
  return add_node(op::Transpose{std::move(permutation)}, value, value.type(), shape);
}

BufferId lower(const op::Transpose& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  std::vector<Size> indices(node.shape.size());
  for (int k = 0; k < length(indices); ++k) indices[op.permutation[k]] = Symbol::axis(k);
  return nest.finish(nest.load(node.operands[0], indices));
}

Shape broadcast_shapes(Graph& graph, const Shape& a, const Shape& b) {
  const std::string rule = graph.rule("sizes that line up must be equal or 1");
  Shape result(std::max(a.size(), b.size()));
  for (int back = 1; back <= length(result); ++back) {
    const auto size = [&](const Shape& shape) {
      return back <= length(shape) ? shape.end()[-back] : Size(1);
    };
    result.end()[-back] = graph.facts().broadcast(size(a), size(b), rule);
  }
  return graph.facts().simplify(result);
}

Value broadcast_to(Value value, Shape shape) {
  require_nonnegative(value.graph(), shape);
  require_broadcasts_to(value, shape);
  return has_shape(value, shape) ? value : add_node(op::Broadcast{}, value, value.type(), shape);
}

BufferId lower(const op::Broadcast&, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  return nest.finish(nest.load_broadcast(node.operands[0]));
}

Value slice(Value value, int axis, const Size& start, const Size& count, std::int64_t step) {
  Graph& graph = value.graph();
  axis = normalize_axis(graph, axis, value.rank());
  require_nonnegative(graph, {count});
  // A step that is never taken may be too large to multiply by a stride.
  if (graph.facts().knows(Relation::AtMost, count, 1)) step = 1;
  Shape shape = value.shape();
  shape[axis] = count;
  const op::Slice op{axis, graph.facts().simplify(start), step};
  if (op.start == 0 && step == 1 && has_shape(value, shape)) return value;
  return add_node(op, value, value.type(), shape);
}

BufferId lower(const op::Slice& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  std::vector<Size> indices = nest.point();
  indices[op.axis] = lowering.simplify(op.start) + indices[op.axis] * op.step;
  return nest.finish(nest.load(node.operands[0], indices));
}

Value windows(Value value, std::vector<WindowAxis> axes) {
  Graph& graph = value.graph();
  if (length(axes) > value.rank()) {
    graph.fail("a window of {} axes does not fit a tensor of rank {}", axes.size(), value.rank());
  }
  if (axes.empty()) return value;
  op::Windows op;
  for (const WindowAxis& axis : axes) {
    if (axis.stride < 1 || axis.dilation < 1) graph.fail("strides and dilations must be positive");
    require_nonnegative(graph, {axis.count, axis.size});
    op.strides.push_back(axis.stride);
    op.dilations.push_back(axis.dilation);
  }
  return add_node(std::move(op), value, value.type(), windows_shape(value.shape(), axes));
}

BufferId lower(const op::Windows& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  std::vector<Size> indices = nest.point();
  const int count = length(op.strides);
  const int first = length(indices) - 2 * count;
  for (int k = 0; k < count; ++k) {
    Size& index = indices[first + k];
    index = index * op.strides[k] + indices[first + count + k] * op.dilations[k];
  }
  indices.resize(first + count);
  return nest.finish(nest.load(node.operands[0], indices));
}

Value pad(Value value, Shape before, Shape after, Value fill) {
  Graph& graph = value.graph();
  const std::vector operands{value, fill};
  const DType type = common_type(operands);
  if (length(before) != value.rank() || length(after) != value.rank()) {
    graph.fail("a tensor of rank {} needs as many pads on each side, not {} and {}", value.rank(),
               before.size(), after.size());
  }
  if (fill.rank() != 0) graph.fail("the fill must have rank 0, not {}", fill.rank());
  require_nonnegative(graph, before);
  require_nonnegative(graph, after);
  Shape shape = value.shape();
  for (int k = 0; k < value.rank(); ++k) shape[k] = before[k] + shape[k] + after[k];
  if (has_shape(value, shape)) return value;
  return add_node(op::Pad{graph.facts().simplify(before)}, operands, type, shape);
}

BufferId lower(const op::Pad& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  const Shape inner = lowering.shape(node.operands[0]);
  const Shape outer = lowering.shape(node);
  std::vector<Size> indices = nest.point();
  Predicate inside;
  for (int k = 0; k < length(indices); ++k) {
    const Size before = lowering.simplify(op.before[k]);
    indices[k] = indices[k] - before;
    if (before != 0) inside.push_back(indices[k]);
    if (before + inner[k] != outer[k]) inside.push_back(inner[k] - 1 - indices[k]);
  }
  const Expr element = nest.load(node.operands[0], indices, inside);
  const Expr fill = nest.load(node.operands[1], {});
  return nest.finish(select(nest.body().holds(inside), element, fill));
}

Value concat(std::vector<Value> values, int axis) {
  ensure(!values.empty(), "concat needs an operand");
  const Value first = values[0];
  Graph& graph = first.graph();
  const DType type = common_type(values);
  axis = normalize_axis(graph, axis, first.rank());
  const std::string rule = graph.rule("the pieces' sizes must be equal on the other axes");
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Value value : values) {
    if (value.rank() != first.rank()) {
      graph.fail("the pieces must have one rank, but they have {} and {}", first.rank(),
                 value.rank());
    }
    for (int k = 0; k < first.rank(); ++k) {
      if (k != axis) graph.facts().require(Relation::Equal, first.size(k), value.size(k), rule);
    }
    shape[axis] = shape[axis] + value.size(axis);
  }
  std::erase_if(values, [&](Value value) { return value.size(axis) == 0; });
  if (values.size() < 2) return values.empty() ? first : values[0];
  return add_node(op::Concat{axis}, values, type, shape);
}

BufferId lower(const op::Concat& op, const Node& node, Lowering& lowering) {
  const int pieces = length(node.operands);
  std::vector<Size> starts{0};
  for (const NodeId piece : node.operands) {
    starts.push_back(starts.back() + lowering.shape(piece)[op.axis]);
  }

  if (pieces > kMaxSelectedPieces) {
    const BufferId buffer = lowering.add_buffer(node.type, lowering.shape(node));
    for (int i = 0; i < pieces; ++i) {
      NestBuilder nest(lowering, node, lowering.shape(node.operands[i]));
      std::vector<Size> indices = nest.point();
      const Expr element = nest.load(node.operands[i], indices);
      indices[op.axis] = indices[op.axis] + starts[i];
      nest.finish(element, buffer, indices);
    }
    return buffer;
  }

  NestBuilder nest(lowering, node);
  const Size along = Symbol::axis(op.axis);
  std::optional<Expr> later;
  for (int i = pieces - 1; i >= 0; --i) {
    std::vector<Size> indices = nest.point();
    indices[op.axis] = along - starts[i];
    Predicate inside;
    if (i > 0) inside.push_back(along - starts[i]);
    if (later) inside.push_back(starts[i + 1] - 1 - along);
    const Expr element = nest.load(node.operands[i], indices, inside);
    later = later ? select(nest.body().holds(inside), element, *later) : element;
  }
  return nest.finish(*later);
}

}  // namespace tilefold::graph
