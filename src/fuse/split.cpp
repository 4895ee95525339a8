#include "fuse/split.h"

#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Reducer;

/// Gives `merge` the kept axes of `chunks`, of which it reduces those that count chunks.
std::vector<Size> axes_in_merge(const Loops& chunks, Nest& merge) {
  std::vector<Size> values(chunks.nest.axes.size());
  merge.axes.clear();
  for (const int axis : members(kept_axes(chunks.nest))) {
    values[axis] =
        Symbol::axis(append(merge.axes, {chunks.nest.axes[axis].extent, chunks.chunk_axes[axis]}));
  }
  return values;
}

}  // namespace

std::vector<Size> cut_into_chunks(Loops& loops, std::span<const int> cut, std::int64_t elements) {
  std::vector<Axis>& axes = loops.nest.axes;
  std::vector<Size> lengths(axes.size());
  Size inner = 1;
  for (auto axis = cut.rbegin(); axis != cut.rend(); ++axis) {
    lengths[*axis] = max(1, floor_div(elements, inner));
    inner = inner * min(axes[*axis].extent, lengths[*axis]);
  }
  std::vector<Size> values = same_axes(length(axes));
  for (const int axis : cut) {
    const Size extent = axes[axis].extent;
    if (is_at_most(extent, lengths[axis])) continue;
    const int chunk = append(axes, {ceil_div(extent, lengths[axis])});
    const Size start = lengths[axis] * Symbol::axis(chunk);
    loops.chunk_axes.set(chunk);
    // One axis alone is seldom shorter than a chunk, and its limit sees to that.
    axes[axis].extent = cut.size() == 1 ? lengths[axis] : min(extent, lengths[axis]);
    if (!exact_quotient(extent, lengths[axis])) loops.limits[axis] = extent - start;
    values[axis] = values[axis] + start;
  }
  return values;
}

TwoPasses::TwoPasses(const Nest& nest, std::int64_t chunk_elements)
    : chunks{.nest = {.axes = nest.axes, .origins = nest.origins, .tile_shapes = nest.tile_shapes}},
      to_chunks(nest, chunks.nest,
                cut_into_chunks(chunks, members(reduced_axes(nest)), chunk_elements)),
      between(chunks.nest, merge, axes_in_merge(chunks, merge)),
      to_merge(nest, merge, axes_in_merge(chunks, merge)),
      nest_(nest) {
  to_merge.intercept = [this](NodeId id) -> std::optional<Expr> {
    const structured::Node& node = nest_.body[id];
    const auto* part = std::get_if<structured::Part>(&node.op);
    if (!part) return std::nullopt;
    return cast(merged_.at(node.operands.front())[part->position], node.type);
  };
}

Expr TwoPasses::in_merge(const Access& access, DType type) {
  return merge.body.load(between.copy(access), type);
}

Expr TwoPasses::hand_over(Expr part, const Access& access) {
  chunks.nest.stores.push_back({access, part.id()});
  return in_merge(access, part.type());
}

void TwoPasses::merge_states(NodeId reducer, std::vector<Expr> states) {
  const Reducer& kind = std::get<Reducer>(nest_.body[reducer].op);
  for (Expr& state : states) {
    if (rounds(kind, state.type())) state = cast(state, DType::Float64);
  }
  merged_[reducer] = merge.body.reduce(kind, states);
}

void TwoPasses::finish_epilogue() {
  for (const structured::Store& store : nest_.stores) {
    if (happens_in_sweep(nest_, store)) continue;
    merge.stores.push_back({to_merge.copy(store.access), to_merge.copy(store.value).id()});
  }
}

SplitReduction split_reduction(const Nest& nest, std::int64_t chunk_elements,
                               const MakeStates& make_states) {
  TwoPasses passes(nest, chunk_elements);
  Nest& first = passes.chunks.nest;
  for (const NodeId id : nodes_of<Reducer>(nest)) {
    const auto elements =
        mapped(nest.body[id].operands, [&](NodeId part) { return passes.to_chunks.copy(part); });
    const std::vector<Expr> parts =
        first.body.reduce(std::get<Reducer>(nest.body[id].op), elements);
    passes.merge_states(id, mapped(parts, [&](Expr part) {
                          return passes.hand_over(part, make_states(part.type(), passes.chunks));
                        }));
  }
  for (const structured::Store& store : nest.stores) {
    if (!happens_in_sweep(nest, store)) continue;
    first.stores.push_back(
        {passes.to_chunks.copy(store.access), passes.to_chunks.copy(store.value).id()});
  }
  passes.finish_epilogue();
  auto axes = mapped(same_axes(length(nest.axes)),
                     [&](const Size& axis) { return passes.to_chunks.copy(axis); });
  return {std::move(passes.chunks), std::move(passes.merge), std::move(axes)};
}

}  // namespace tilefold::fuse
