// The across placement. Each lane has a result of its own, so nothing is folded.

#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {

namespace {

/// For elementwise work that transposes: the axis along which a strided operand is contiguous.
std::optional<int> transposed_axis(const Nest& nest, int lane_axis) {
  if (lane_axis < 0 || fuse::reduced_axes(nest).any()) return std::nullopt;
  for (const structured::Access* access : fuse::accesses(nest)) {
    const Size flat = offset(*access);
    const Size stride = coefficient(flat, Symbol::axis(lane_axis)).value_or(0);
    if (is_at_most(stride, kMostShuffledStride)) continue;
    for (const int axis : fuse::members(fuse::axes_of(flat))) {
      if (coefficient(flat, Symbol::axis(axis)) == Size(1)) return axis;
    }
  }
  return std::nullopt;
}

void sweep(Emitter& emitter, Cursor& tile) {
  const Values identity = emitter.open_sweep(tile);
  const Values state = reduce_points(
      emitter, fuse::members(fuse::reduced_axes(emitter.nest())), tile, identity,
      [&](const Values& carried, Cursor& cursor) { return emitter.step(carried, cursor, true); });
  emitter.close_sweep(state, tile);
}

}  // namespace

// A tile that is clear of all borders has code of its own, without the predicates.
void compute_across(Emitter& emitter, Cursor& tile) {
  const std::optional<ValueId> is_interior =
      tile.valid_lanes ? std::nullopt : emitter.interior(tile);
  if (!is_interior) return sweep(emitter, tile);
  Cursor interior = tile;
  interior.is_interior = true;
  emitter.builder().branch(
      *is_interior, [&] { sweep(emitter, interior); }, [&] { sweep(emitter, tile); });
}

Code build_across(const Loops& loops, const Placement& placement) {
  std::vector<int> around = loop_order(loops);
  std::vector<int> grid = around;
  if (std::erase(around, placement.lane_axis) > 0) {
    grid = around;
    grid.push_back(placement.lane_axis);
  }
  // That axis runs inside a tile, which then uses up each cache line that it touches.
  std::vector<int> inside;
  if (const std::optional<int> axis = transposed_axis(loops.nest, placement.lane_axis)) {
    inside = {*axis};
    std::erase(around, *axis);
  }

  return build_function(loops, placement, grid, [&](Emitter& emitter) {
    const Visit compute = [&](Cursor& tile) { compute_across(emitter, tile); };
    for_points(emitter, around, emitter.start(), [&](Cursor& row) {
      const int axis = placement.lane_axis;
      if (axis < 0) return sweep(emitter, row);
      for_tiles(emitter, {emitter.begin(axis), emitter.end(axis, row)}, placement.vector_lanes, row,
                [&](Cursor& tile) { for_points(emitter, inside, tile, compute); });
    });
  });
}

}  // namespace tilefold::tile
