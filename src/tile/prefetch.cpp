#include "tile/prefetch.h"

#include <algorithm>

#include "fuse/costs.h"
#include "shape/integers.h"
#include "support/containers.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using fuse::spans;
using fuse::Stage;

std::vector<int> inner_axes(const Stage& stage) {
  return members(fuse::all_axes(stage.nest) & ~fuse::set_of(stage.outer));
}

/// What each axis of `other` is in `stage`, if the two walk the same box. One axis may be several.
std::optional<std::vector<Size>> same_axes(const Stage& other, const Stage& stage) {
  if (other.outer.size() != stage.outer.size()) return std::nullopt;
  std::vector<Size> values(other.nest.axes.size());
  for (int i = 0; i < length(stage.outer); ++i)
    values[other.outer[i]] = Symbol::axis(stage.outer[i]);
  const std::vector<int> mine = inner_axes(stage);
  auto next = mine.begin();
  for (const int theirs : inner_axes(other)) {
    for (Size covered = 1; covered != other.nest.axes[theirs].extent; ++next) {
      if (next == mine.end()) return std::nullopt;
      const Size& extent = stage.nest.axes[*next].extent;
      values[theirs] = values[theirs] * extent + Symbol::axis(*next);
      covered = covered * extent;
    }
  }
  return next == mine.end() ? std::optional(values) : std::nullopt;
}

int work_per_element(const Nest& nest) {
  const std::vector<AxisSet> varies = fuse::dependence(nest);
  int total = 0;
  for (NodeId id = 0; id < nest.body.size(); ++id) {
    if (varies[id].count() == nest.axes.size()) total += fuse::cost(nest.body[id]);
  }
  return total;
}

/// Adds a lookahead at `offset`, if that leaves no lines out and none is there already.
void add_lookahead(std::vector<Lookahead>& all, Lookahead next, const Nest& nest,
                   const Placement& placement) {
  // More streams than this would push one another out of the cache before they are used.
  constexpr int kMostLookaheads = 32;
  if (placement.lane_axis < 0 || length(all) >= kMostLookaheads ||
      uses(next.offset, Symbol::Kind::Node))
    return;
  const Size stride = coefficient(next.offset, Symbol::axis(placement.lane_axis)).value_or(0);
  const std::vector<int> reduced = members(fuse::reduced_axes(nest));
  if (placement.is_banded) {
    next.elements_per_lane = 1;
  } else if (stride == 1 || stride == 2) {
    next.elements_per_lane = static_cast<int>(stride.offset());
  } else if (reduced.size() == 1 && stride == nest.axes[reduced[0]].extent &&
             coefficient(next.offset, Symbol::axis(reduced[0])) == Size(1)) {
    // The tile's rows are one piece of memory, which each step takes its share of.
    next.offset = next.offset + Symbol::axis(reduced[0]) * Size(placement.lanes() - 1);
  } else {
    return;
  }
  const auto is_near = [&](const Lookahead& other) {
    return other.buffer == next.buffer && (other.offset - next.offset).constant();
  };
  if (std::ranges::none_of(all, is_near)) all.push_back(std::move(next));
}

/// Whole rows of a band are one piece of memory, which is best fetched from end to end. So where
/// the rows are short enough, this is `distance` past such a walk, and otherwise `in_long_rows`.
Size past_band(const Size& flat, const Size& distance, const Size& in_long_rows, const Nest& nest,
               const Placement& placement) {
  const Symbol row = Symbol::axis(members(fuse::reduced_axes(nest)).back());
  const Size column = Symbol::axis(placement.lane_axis);
  const Size width = nest.axes[placement.lane_axis].extent;
  if (coefficient(flat, row) != width) return in_long_rows;
  const Size in_band = Size(row) - Symbol::axis(first_row_axis(nest));
  const Size linear = flat + column * (kBandRows - 1) + in_band * (placement.lanes() - width);
  const Size is_short = min(1, max(0, kStripLanes + 1 - width));
  return in_long_rows + (linear + distance - in_long_rows) * is_short;
}

/// About `distance` elements further on in a walk of the user's tiles: in the same tile if that is
/// much larger, and otherwise in a later one.
Size later_in_tiles(const Size& flat, std::int64_t distance, const Nest& nest,
                    const Placement& placement) {
  constexpr int kMuchLarger = 8;
  std::vector<int> order = loop_order({nest});
  for (const int axis : members(fuse::reduced_axes(nest))) {
    if (placement.tile_size(axis) > 0) order.push_back(axis);
  }
  const int along_tiles = order.back();
  std::erase(order, placement.lane_axis);
  order.push_back(placement.lane_axis);
  const auto ahead = [&](int axis, std::int64_t steps) {
    return flat + coefficient(flat, Symbol::axis(axis)).value_or(0) * steps;
  };
  std::int64_t elements = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::int64_t size = std::max<std::int64_t>(1, placement.tile_size(*axis));
    if (elements * size > kMuchLarger * distance)
      return ahead(*axis, ceiling_quotient(distance, elements));
    elements *= size;
  }
  return ahead(along_tiles, ceiling_quotient(distance, elements) *
                                std::max<std::int64_t>(1, placement.tile_size(along_tiles)));
}

/// If the load gathers rows that lie along the lanes, by a plain list of indices: the load of
/// those.
std::optional<NodeId> index_of_rows(const Nest& nest, NodeId load, const Placement& placement,
                                    const std::function<bool(BufferId)>& is_cached) {
  const structured::NodeIds& operands = nest.body[load].operands;
  if (operands.size() != 1 || placement.lane_axis < 0) return std::nullopt;
  const auto* list = std::get_if<structured::Load>(&nest.body[operands[0]].op);
  const bool is_plain = list && list->predicate.empty() &&
                        nest.body[operands[0]].operands.empty() && !is_cached(list->access.buffer);
  const std::optional<Size> stride =
      stride_along(fuse::load_at(nest, load).access, placement.lane_axis, fuse::dependence(nest));
  return is_plain && stride == Size(1) ? std::optional(operands[0]) : std::nullopt;
}

/// Whether the processor fetches ahead better by itself: in several streams, or along a row with so
/// little work that its loads run far ahead.
bool is_followed(const Placement& placement, const Target& target) {
  constexpr double kMostCyclesPerVector = 1.5;
  return placement.is_in_streams() ||
         (target.follows_rows && placement.kind == Placement::Kind::Along && placement.rows == 1 &&
          placement.cycles_per_element * placement.vector_lanes <= kMostCyclesPerVector);
}

}  // namespace

const Stage* busiest_like(const Stage& stage, const fuse::Kernel& kernel) {
  const Stage* busiest = nullptr;
  for (const Stage& other : kernel.stages) {
    if (other.selection || !(same_axes(other, stage) || same_axes(stage, other))) continue;
    if (!busiest || work_per_element(other.nest) >= work_per_element(busiest->nest))
      busiest = &other;
  }
  return busiest;
}

std::vector<Lookahead> own_lookaheads(const Nest& nest, const Placement& placement,
                                      const Target& target,
                                      const std::function<bool(BufferId)>& is_cached) {
  constexpr int kBytesAhead = 4096;
  constexpr int kBytesAheadInBand = 256;
  if (placement.kind == Placement::Kind::Outer || is_followed(placement, target)) return {};
  std::vector<Lookahead> all;
  for (const NodeId load : fuse::nodes_of<structured::Load>(nest)) {
    const structured::Access& access = fuse::load_at(nest, load).access;
    const DType type = nest.body[load].type;
    const Size flat = offset(access);
    if (const std::optional<NodeId> index = index_of_rows(nest, load, placement, is_cached))
      all.push_back({access.buffer, type, flat, 1, index});
    if (is_cached(access.buffer) || !spans(access, nest)) continue;
    // Windows of whole vectors would fetch each line once for each of their cells.
    const AxisSet sliding = fuse::sliding_axes(access, nest);
    if (sliding.any() && placement.lane_axis >= 0 && !sliding[placement.lane_axis]) continue;
    const Size ahead = placement.is_banded
                           ? past_band(flat, nest.axes[placement.lane_axis].extent * kBandRows,
                                       flat + kBytesAheadInBand / size_of(type), nest, placement)
                       : placement.is_in_pieces()
                           ? later_in_tiles(flat, kBytesAhead / size_of(type), nest, placement)
                           : flat + kBytesAhead / size_of(type);
    add_lookahead(all, {access.buffer, type, ahead}, nest, placement);
  }
  return all;
}

std::vector<Lookahead> lookaheads_for_others(const fuse::Kernels& kernels,
                                             const fuse::Kernel& kernel, const Stage& stage,
                                             const Placement& placement, const Target& target) {
  if (stage.outer.empty() || placement.kind == Placement::Kind::Outer ||
      (placement.is_banded && !stage.is_streamed()) || busiest_like(stage, kernel) != &stage) {
    return {};
  }
  const int last = length(stage.outer) - 1;
  const Size block =
      stage.is_streamed() ? streamed_block_size(kernels, kernel, last) : block_size(kernels, last);
  std::vector<Lookahead> all;
  for (const Stage& other : kernel.stages) {
    const std::optional<std::vector<Size>> axes = same_axes(other, stage);
    if (&other == &stage || !axes) continue;
    const auto add = [&](const structured::Access& access, bool is_next_block) {
      if (is_scratch(kernel, access.buffer) || !spans(access, other.nest)) return;
      const DType type = kernels.buffers[access.buffer].type;
      const Size flat = fuse::with_axes(offset(access), *axes);
      const Size stride = coefficient(flat, Symbol::axis(stage.outer.back())).value_or(0);
      const Size ahead = min(stride * block, target.core_cache_bytes / 2 / size_of(type));
      Size place = is_next_block ? flat + ahead : flat;
      if (placement.is_banded) place = past_band(flat, place - flat, place, stage.nest, placement);
      add_lookahead(all, {access.buffer, type, place}, stage.nest, placement);
    };
    if (&other < &stage) {
      for (const NodeId load : fuse::nodes_of<structured::Load>(other.nest))
        add(fuse::load_at(other.nest, load).access, true);
    } else {
      for (const structured::Store& store : other.nest.stores) add(store.access, false);
    }
  }
  return all;
}

}  // namespace tilefold::tile
