// Ops that take positions from tensors.

#include <algorithm>

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold::graph {
namespace {

/// No tensor is this long, and sizes below it are far from overflowing.
constexpr std::int64_t kMaxPlausibleIndex = std::int64_t{1} << 40;
constexpr std::int64_t kMaxWrappedAsSizes = 8;

/// Bounds that each element is within.
struct Range {
  Size least, greatest;
};

std::optional<Range> constant_range(const Tensor& tensor) {
  if (tensor.count() == 0) return Range{0, -1};
  std::int64_t least = kMaxPlausibleIndex;
  std::int64_t greatest = -kMaxPlausibleIndex;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const std::int64_t index = Scalar::read(tensor.type(), tensor.data(), i).as_int();
    if (index <= -kMaxPlausibleIndex || index >= kMaxPlausibleIndex) return std::nullopt;
    least = std::min(least, index);
    greatest = std::max(greatest, index);
  }
  return Range{least, greatest};
}

/// Whether each of the value's elements is one of its first operand's.
bool copies_elements(Value value) {
  const auto* elementwise = value.made_by<op::Elementwise>();
  if (elementwise != nullptr) {
    return elementwise->op == ScalarOp::Cast && value.operand(0).type() == DType::Int32 &&
           value.type() == DType::Int64;
  }
  return value.made_by<op::Reshape>() != nullptr || value.made_by<op::Transpose>() != nullptr ||
         value.made_by<op::Broadcast>() != nullptr || value.made_by<op::Slice>() != nullptr ||
         value.made_by<op::Gather>() != nullptr;
}

/// What the op that made the indices says of them.
std::optional<Range> known_range(Value indices) {
  for (int depth = 0; depth < kMaxNesting && copies_elements(indices); ++depth) {
    indices = indices.operand(0);
  }
  if (const auto* known = indices.made_by<op::Constant>()) return constant_range(known->tensor);
  if (indices.made_by<op::Iota>() != nullptr) return Range{0, indices.size(0) - 1};
  if (indices.made_by<op::Result>() != nullptr) {
    const Value source = indices.operand(0);
    const auto* call = source.made_by<op::Call>();
    if (call == nullptr) return std::nullopt;
    return Range{0, source.operand(0).size(std::get<TopK>(call->routine).axis) - 1};
  }
  if (const auto* call = indices.made_by<op::Call>();
      call != nullptr && std::holds_alternative<CheckIndices>(call->routine)) {
    return Range{0, size_contents(indices.operand(1))[0] - 1};
  }
  const auto* reduction = indices.made_by<op::Reduce>();
  if (reduction != nullptr && state_parts(reduction->reducer) == 2) {
    const auto size = [&](int axis) { return indices.operand(0).size(axis); };
    return Range{0, product(mapped(reduction->axes, size)) - 1};
  }
  return std::nullopt;
}

/// Constant indices into an axis of unknown size need only a check on that size.
std::optional<Value> checked_by_size(Value indices, const Range& range, const Size& size,
                                     bool wrap_negative) {
  Graph& graph = indices.graph();
  const Tensor& tensor = indices.made_by<op::Constant>()->tensor;
  const std::int64_t least = range.least.offset();
  const std::int64_t greatest = range.greatest.offset();
  if (least < 0 && (!wrap_negative || tensor.count() > kMaxWrappedAsSizes)) return std::nullopt;
  const std::int64_t furthest = -least > greatest + 1 ? least : greatest;
  graph.facts().require(Relation::AtMost, std::max(-least, greatest + 1), size,
                        graph.rule(fmt::format("index {} must not be out of range", furthest)));
  if (least >= 0) return cast(indices, DType::Int64);
  const auto wrapped = [&](std::int64_t index) { return index < 0 ? size + index : Size(index); };
  return from_sizes(graph, DType::Int64, tensor.shape(),
                    mapped(integer_contents(indices), wrapped));
}

}  // namespace

Value checked_indices(Value indices, const Size& size, bool wrap_negative) {
  Graph& graph = indices.graph();
  if (indices.type() != DType::Int32 && indices.type() != DType::Int64) {
    graph.fail("indices must be int32 or int64, not {}", name(indices.type()));
  }
  const Facts& facts = graph.facts();
  if (const auto range = known_range(indices)) {
    if (facts.knows(Relation::AtMost, 0, range->least) &&
        facts.knows(Relation::AtMost, range->greatest + 1, size)) {
      return cast(indices, DType::Int64);
    }
    if (indices.made_by<op::Constant>() != nullptr && !facts.simplify(size).constant()) {
      if (const auto checked = checked_by_size(indices, *range, size, wrap_negative)) {
        return *checked;
      }
    }
  }
  const std::vector operands{indices, from_sizes(graph, DType::Int64, {}, {size})};
  const op::Call check{CheckIndices{wrap_negative}};
  if (facts.open_bodies() == 0) return add_node(check, operands, DType::Int64, indices.shape());
  // Folding would raise the error now, though the body may never run.
  return graph.intern({check, {operands[0].id(), operands[1].id()}, DType::Int64, indices.shape()});
}

Value gather(Value value, std::vector<std::variant<Value, int>> indices, Shape shape) {
  ensure(length(indices) == value.rank(), "a gather needs an index for each axis");
  Graph& graph = value.graph();
  require_nonnegative(graph, shape);
  op::Gather op;
  std::vector operands{value};
  for (int k = 0; k < value.rank(); ++k) {
    if (const Value* index = std::get_if<Value>(&indices[k])) {
      ensure(index->type() == DType::Int64, "a gather's indices must be int64");
      require_broadcasts_to(*index, shape);
      op.follows.push_back(op::Gather::kIndexed);
      operands.push_back(*index);
    } else {
      op.follows.push_back(normalize_axis(graph, std::get<int>(indices[k]), length(shape)));
      graph.facts().require(Relation::AtMost, shape[op.follows.back()], value.size(k),
                            graph.rule("the indices cannot be larger than the data"));
    }
  }
  return add_node(std::move(op), operands, value.type(), shape);
}

BufferId lower(const op::Gather& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  int next_operand = 1;
  const auto index = [&](int axis) -> Size {
    if (axis != op::Gather::kIndexed) return Symbol::axis(axis);
    return nest.body().as_index(nest.load_broadcast(node.operands[next_operand++]).id());
  };
  return nest.finish(nest.load(node.operands[0], mapped(op.follows, index)));
}

}  // namespace tilefold::graph
