#include "tile/split.h"

#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::tile {
namespace {

using fuse::Copier;
using fuse::members;
using structured::Access;
using structured::Dimension;
using structured::Expr;
using structured::Reducer;

/// Cuts the reduced axes so that a chunk is a run of about `elements` neighbours. Gives the new
/// values of the old axes.
std::vector<Size> cut_into_chunks(Loops& loops, std::int64_t elements) {
  std::vector<structured::Axis>& axes = loops.nest.axes;
  const std::vector<int> reduced = members(fuse::reduced_axes(loops.nest));
  std::vector<Size> lengths(axes.size());
  Size inner = 1;
  for (auto axis = reduced.rbegin(); axis != reduced.rend(); ++axis) {
    lengths[*axis] = max(1, floor_div(elements, inner));
    inner = inner * min(axes[*axis].extent, lengths[*axis]);
  }
  std::vector<Size> values = fuse::same_axes(length(axes));
  loops.limits.resize(axes.size());
  for (const int axis : reduced) {
    const Size extent = axes[axis].extent;
    if (is_at_most(extent, lengths[axis])) continue;
    const int chunk = append(axes, {ceil_div(extent, lengths[axis])});
    const Size start = lengths[axis] * Symbol::axis(chunk);
    loops.chunk_axes.set(chunk);
    axes[axis].extent = min(extent, lengths[axis]);
    if (!exact_quotient(extent, lengths[axis])) loops.limits[axis] = extent - start;
    values[axis] = values[axis] + start;
  }
  loops.limits.resize(axes.size());
  return values;
}

/// The states' layout, in which the lanes of both passes touch neighbours.
std::vector<Dimension> state_dims(const Loops& loops, const Placement& placement) {
  std::vector<int> order = members(fuse::kept_axes(loops.nest));
  if (std::erase(order, placement.lane_axis) > 0) order.push_back(placement.lane_axis);
  return mapped(
      order, [&](int axis) { return Dimension{loops.nest.axes[axis].extent, Symbol::axis(axis)}; });
}

}  // namespace

SplitReduction split_reduction(const Nest& nest, const Placement& placement,
                               const MakeScratch& make_scratch) {
  SplitReduction split{.chunks = {.nest = {.axes = nest.axes}}};
  Nest& first = split.chunks.nest;
  Nest& second = split.merge;
  Copier to_first(nest, first, cut_into_chunks(split.chunks, placement.chunk_elements));

  std::vector<Size> in_second(first.axes.size());
  for (const int axis : members(fuse::kept_axes(first))) {
    in_second[axis] =
        Symbol::axis(append(second.axes, {first.axes[axis].extent, split.chunks.chunk_axes[axis]}));
  }
  Copier between(first, second, in_second);

  std::vector<std::vector<Expr>> merged(nest.body.size());
  for (const NodeId id : fuse::nodes_of<Reducer>(nest)) {
    const Reducer reducer = std::get<Reducer>(nest.body[id].op);
    const auto elements =
        mapped(nest.body[id].operands, [&](NodeId part) { return to_first.copy(part); });
    std::vector<Expr> states;
    for (const Expr part : first.body.reduce(reducer, elements)) {
      const Access access = make_scratch(part.type(), state_dims(split.chunks, placement));
      first.stores.push_back({access, part.id()});
      const Expr state = second.body.load(between.copy(access), part.type());
      states.push_back(rounds(reducer, part.type()) ? cast(state, DType::Float64) : state);
    }
    merged[id] = second.body.reduce(reducer, states);
  }

  Copier to_second(nest, second, in_second);
  to_second.intercept = [&](NodeId id) -> std::optional<Expr> {
    const structured::Node& node = nest.body[id];
    const auto* part = std::get_if<structured::Part>(&node.op);
    if (!part) return std::nullopt;
    return cast(merged[node.operands.front()][part->position], node.type);
  };
  for (const structured::Store& store : nest.stores) {
    const bool in_sweep = happens_in_sweep(nest, store);
    Copier& copier = in_sweep ? to_first : to_second;
    (in_sweep ? first : second)
        .stores.push_back({copier.copy(store.access), copier.copy(store.value).id()});
  }
  return split;
}

}  // namespace tilefold::tile
