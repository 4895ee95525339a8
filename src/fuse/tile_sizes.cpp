#include "fuse/tile_sizes.h"

#include <algorithm>

#include "shape/integers.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

/// The axis that walks the index from neighbour to neighbour, or else any that moves it.
std::optional<int> finest_axis(const Size& index) {
  const std::vector<int> axes = members(axes_of(index));
  for (const int axis : axes) {
    if (coefficient(index, Symbol::axis(axis)) == Size(1)) return axis;
  }
  return axes.empty() ? std::nullopt : std::optional(axes.front());
}

}  // namespace

void split_tile_size(Axis& outer, Axis& inner) {
  if (outer.tile == 0) return;
  inner.tile =
      std::clamp<std::int64_t>(inner.extent.constant().value_or(outer.tile), 1, outer.tile);
  outer.tile = ceiling_quotient(outer.tile, inner.tile);
}

void inherit_tiles(Nest& merged, const Nest& producer, const std::vector<Size>& point) {
  for (const structured::TileShape& shape : producer.tile_shapes) intern(merged.tile_shapes, shape);
  AxisSet walked;
  for (const Size& index : point) walked |= axes_of(index);
  const bool fills_in = is_tiled(producer) && !is_tiled(merged) && walked == all_axes(merged);
  if (reduced_axes(producer).none() && !fills_in) return;

  for (Axis& axis : merged.axes) axis.tile = 0;
  if (!is_tiled(producer)) return;
  for (int axis = 0; axis < length(point); ++axis) {
    if (const std::optional<int> own = finest_axis(point[axis]))
      merged.axes[*own].tile = producer.axes[axis].tile;
  }
  std::swap(merged.tile_shapes.front(),
            *std::ranges::find(merged.tile_shapes, producer.tile_shapes.front()));
}

}  // namespace tilefold::fuse
