// The across placement. Each lane has a result of its own, so nothing is folded.

#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {

Code build_across(const Loops& loops, const Placement& placement) {
  std::vector<int> around = by_stride(loops.nest, fuse::kept_axes(loops.nest));
  std::vector<int> grid = around;
  if (std::erase(around, placement.lane_axis) > 0) {
    grid = around;
    grid.push_back(placement.lane_axis);
  }
  const std::vector<int> reduced = fuse::members(fuse::reduced_axes(loops.nest));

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
