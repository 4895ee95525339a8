// The along and across placements. The outer one is in outer.cpp.

#include "tile/nests.h"

#include <algorithm>

#include "support/containers.h"
#include "tile/loops.h"

namespace tilefold::tile {
namespace {

using fuse::members;

runtime::GridAxis grid_axis(const Nest& nest, const Placement& placement, int axis) {
  // Enough rows to pay for bringing in a panel, and enough lanes for memory to stream.
  constexpr std::int64_t kLeastRowTiles = 16;
  constexpr std::int64_t kLeastPanels = 4;
  constexpr std::int64_t kLeastLanes = 512;
  const Size& extent = nest.axes[axis].extent;
  if (axis == placement.row_axis) return {extent, placement.rows, placement.rows * kLeastRowTiles};
  if (axis != placement.lane_axis) return {extent};
  const bool is_outer = placement.kind == Placement::Kind::Outer;
  return {extent, placement.lanes(), is_outer ? placement.lanes() * kLeastPanels : kLeastLanes};
}

}  // namespace

Code build_function(const Loops& loops, const Placement& placement, const std::vector<int>& grid,
                    const std::function<void(Emitter&)>& body) {
  const Nest& nest = loops.nest;
  Code code{
      .pass = {.grid = mapped(grid, [&](int axis) { return grid_axis(nest, placement, axis); }),
               .elements = fuse::volume(nest, fuse::reduced_axes(nest)),
               .cycles_per_element = placement.cycles_per_element},
      .grid = grid};
  Emitter emitter(loops, placement, grid);
  body(emitter);
  code.function = std::move(emitter).finish(code.pass);
  return code;
}

Code build_along(const Loops& loops, const Placement& placement) {
  const std::vector<int> grid = by_stride(loops.nest, fuse::kept_axes(loops.nest));
  std::vector<int> around = members(fuse::reduced_axes(loops.nest));
  const bool in_order = around.back() == placement.lane_axis;
  std::erase(around, placement.lane_axis);

  return build_function(loops, placement, grid, [&](Emitter& emitter) {
    Builder& builder = emitter.builder();
    const structured::Formula combine = emitter.combination();
    const Update step = [&](const Values& state, Cursor& cursor) {
      return emitter.step(state, cursor, in_order);
    };
    for_points(emitter, grid, emitter.start(), [&](Cursor& row) {
      // Full tiles go into a wide state and what is left into a narrow one. Both are carried.
      const Values identity = emitter.open_sweep(row);
      const int parts = length(identity);
      Values both;
      for (const int lanes : {placement.lanes(), placement.vector_lanes}) {
        for (const ValueId part : identity) both.push_back(builder.expand(part, 1, lanes));
      }
      const auto wide = [&](const Values& all) { return Values(all.begin(), all.begin() + parts); };
      const auto joined = [](Values first, const Values& second) {
        first.insert(first.end(), second.begin(), second.end());
        return first;
      };
      const auto narrow = [&](const Values& all) { return Values(all.begin() + parts, all.end()); };

      both = reduce_points(emitter, around, row, both, [&](const Values& state, Cursor& cursor) {
        Range range{emitter.begin(placement.lane_axis), emitter.end(placement.lane_axis, cursor)};
        const Values full =
            reduce_full_tiles(emitter, range, placement.lanes(), cursor, wide(state), step);
        return joined(full, reduce_last_tiles(emitter, range, placement.vector_lanes, cursor,
                                              narrow(state), step));
      });
      Values state = wide(both);
      if (parts > 0) {
        state = builder.fold(combine, state, placement.vector_lanes);
        const bool has_rest = narrow(both) != mapped(identity, [&](ValueId part) {
                                return builder.expand(part, 1, placement.vector_lanes);
                              });
        if (has_rest) state = builder.call(combine, joined(state, narrow(both)));
        state = builder.fold(combine, state, 1);
      }
      emitter.close_sweep(state, row);
    });
  });
}

Code build_across(const Loops& loops, const Placement& placement) {
  std::vector<int> around = by_stride(loops.nest, fuse::kept_axes(loops.nest));
  std::vector<int> grid = around;
  if (std::erase(around, placement.lane_axis) > 0) {
    grid = around;
    grid.push_back(placement.lane_axis);
  }
  const std::vector<int> reduced = members(fuse::reduced_axes(loops.nest));

  return build_function(loops, placement, grid, [&](Emitter& emitter) {
    const Visit compute = [&](Cursor& tile) {
      const Values identity = emitter.open_sweep(tile);
      const Values state = reduce_points(emitter, reduced, tile, identity,
                                         [&](const Values& carried, Cursor& cursor) {
                                           return emitter.step(carried, cursor, true);
                                         });
      emitter.close_sweep(state, tile);
    };
    const Visit peel_borders = [&](Cursor& tile) {
      const std::optional<ValueId> is_interior =
          tile.valid_lanes ? std::nullopt : emitter.interior(tile);
      if (!is_interior) return compute(tile);
      Cursor interior = tile;
      interior.is_interior = true;
      emitter.builder().branch(*is_interior, [&] { compute(interior); }, [&] { compute(tile); });
    };
    for_points(emitter, around, emitter.start(), [&](Cursor& row) {
      const int axis = placement.lane_axis;
      if (axis < 0) return compute(row);
      for_tiles(emitter, {emitter.begin(axis), emitter.end(axis, row)}, placement.vector_lanes, row,
                peel_borders);
    });
  });
}

}  // namespace tilefold::tile
