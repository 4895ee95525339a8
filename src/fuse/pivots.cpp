#include "fuse/pivots.h"

#include <limits>

#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Reducer;
using enum ScalarOp;

std::optional<Deviation> deviation_at(const Nest& nest, NodeId node) {
  const std::span<const NodeId> operands = operands_of(nest.body, node, Sub);
  if (operands.empty() || !is_float(nest.body[node].type)) return std::nullopt;
  return Deviation{operands[0], operands[1]};
}

/// How many elements a chunk has. `translate` takes a size from the chunks' nest to `body`'s.
Expr chunk_count(const Loops& chunks, structured::Body& body, DType type,
                 const std::function<Size(const Size&)>& translate) {
  Expr count = body.index(1);
  for (const int axis : members(reduced_axes(chunks.nest))) {
    Expr extent = body.index(chunks.nest.axes[axis].extent);
    if (chunks.limits.contains(axis))
      extent = apply(Min, extent, body.index(translate(chunks.limits.at(axis))));
    count = extent * count;
  }
  return cast(count, type);
}

/// An infinite pivot would make NaN of a chunk that adds nothing, such as one of -inf alone.
Expr made_finite(Expr pivot) {
  const double most = pivot.type() == DType::Float64 ? std::numeric_limits<double>::max()
                                                     : std::numeric_limits<float>::max();
  return apply(Max, apply(Min, pivot, like(pivot, most)), like(pivot, -most));
}

}  // namespace

std::optional<Deviation> squared_deviation(const Nest& nest, NodeId node) {
  const std::span<const NodeId> factors = operands_of(nest.body, node, Mul);
  if (factors.empty() || factors[0] != factors[1]) return std::nullopt;
  return deviation_at(nest, factors[0]);
}

std::optional<Deviation> shifted_exponential(const Nest& nest, NodeId node) {
  const std::span<const NodeId> exponent = operands_of(nest.body, node, Exp);
  return exponent.empty() ? std::nullopt : deviation_at(nest, exponent[0]);
}

// Equal nodes of one body are one node, so a copy into the earlier nest tells.
std::optional<NodeId> reducer_of(const Stage& earlier, Reducer::Kind kind, const Stage& stage,
                                 NodeId element) {
  Nest both = earlier.nest;
  std::vector<Size> values(stage.nest.axes.size());
  const auto identify = [&](const std::vector<int>& mine, const std::vector<int>& theirs) {
    for (int i = 0; i < length(mine); ++i) values[mine[i]] = Symbol::axis(theirs[i]);
  };
  identify(stage.outer, earlier.outer);
  identify(members(reduced_axes(stage.nest)), members(reduced_axes(both)));
  Copier copier(stage.nest, both, std::move(values));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&stage.nest.body[id].op);
    if (!load || !load->predicate.empty()) return std::nullopt;
    for (const structured::Store& store : earlier.nest.stores) {
      if (copier.copy(load->access) == store.access) return Expr(both.body, store.value);
    }
    return std::nullopt;
  };
  const NodeId same = copier.copy(element).id();
  for (const NodeId id : nodes_of<Reducer>(earlier.nest)) {
    const structured::Node& node = earlier.nest.body[id];
    if (std::get<Reducer>(node.op).kind == kind && node.operands.front() == same) return id;
  }
  return std::nullopt;
}

Expr chunk_of_squares(TwoPasses& passes, Deviation deviation, const Access& sums,
                      const MakeState& make_state) {
  structured::Body& body = passes.chunks.nest.body;
  const Expr x = passes.to_chunks.copy(deviation.element);
  const DType type = x.type();
  const Expr from_pivot =
      x - body.load(sums, type) / chunk_count(passes.chunks, body, type, std::identity());
  const auto total = [&](Expr element) {
    const Expr sum = body.reduce({Reducer::Kind::Sum}, {&element, 1}).front();
    return cast(passes.hand_over(sum, make_state(type)), DType::Float64);
  };
  const Expr squares = total(from_pivot * from_pivot);
  // This would be 0 but for the pivot's rounding, which a large mean makes large.
  const Expr residue = total(from_pivot);

  const Expr count = chunk_count(passes.chunks, passes.merge.body, type,
                                 [&](const Size& size) { return passes.between.copy(size); });
  const Expr shift = cast(passes.in_merge(sums, type) / count, DType::Float64) -
                     cast(passes.to_merge.copy(deviation.center), DType::Float64);
  return squares + shift * (residue + residue + cast(count, DType::Float64) * shift);
}

Rescaling chunk_of_exponentials(TwoPasses& passes, Deviation deviation, const Access& maxima) {
  const Expr x = passes.to_chunks.copy(deviation.element);
  return {apply(Exp, x - made_finite(x.body().load(maxima, x.type()))),
          apply(Exp, made_finite(passes.in_merge(maxima, x.type())) -
                         passes.to_merge.copy(deviation.center))};
}

}  // namespace tilefold::fuse
