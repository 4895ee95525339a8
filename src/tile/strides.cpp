#include "tile/strides.h"

#include <algorithm>
#include <cmath>

#include "fuse/costs.h"
#include "support/containers.h"
#include "tile/ir.h"

namespace tilefold::tile {

using fuse::members;
using structured::Access;

namespace {

/// The axis's coefficient in the access's offset. The whole offset is slow to make at a high rank.
std::optional<Size> coefficient_in(const Access& access, int axis) {
  Size stride;
  for (const structured::Dimension& dim : access.dims) {
    const std::optional<Size> step = coefficient(dim.index, Symbol::axis(axis));
    if (!step) return std::nullopt;
    stride = stride * dim.size + *step;
  }
  return stride;
}

}  // namespace

std::vector<NodeId> with_long_steps(const Nest& nest, int row_axis) {
  const std::vector<AxisSet> varies = fuse::dependence(nest);
  const int step_axis = members(fuse::reduced_axes(nest)).back();
  std::vector<NodeId> loads = fuse::sweep_loads(nest, varies);
  std::erase_if(loads, [&](NodeId id) {
    const auto step = stride_along(fuse::load_at(nest, id).access, step_axis, varies);
    return !varies[id][row_axis] || (step && step->constant());
  });
  return loads;
}

bool is_unit_or_zero(const Size& stride) { return is_nonnegative(stride) && is_at_most(stride, 1); }

bool is_transposable(const Access& access, int lane_axis, int step_axis) {
  const auto is_gathered = [](const structured::Dimension& dim) {
    return uses(dim.index, Symbol::Kind::Node);
  };
  return std::ranges::none_of(access.dims, is_gathered) &&
         coefficient_in(access, step_axis) == Size(1) &&
         !is_at_most(coefficient_in(access, lane_axis).value_or(0), kMostShuffledStride - 1);
}

Access state_access(const Loops& chunks, int lane_axis) {
  std::vector<int> order = members(fuse::kept_axes(chunks.nest));
  if (std::erase(order, lane_axis) > 0) order.push_back(lane_axis);
  return {.dims = mapped(order, [&](int axis) {
            return structured::Dimension{chunks.nest.axes[axis].extent, Symbol::axis(axis)};
          })};
}

std::optional<Size> stride_along(const Access& access, int axis,
                                 const std::vector<AxisSet>& varies) {
  const auto moves_it = [&](const Factor& factor) {
    return factor.symbol.kind == Symbol::Kind::Node && varies[factor.symbol.id][axis];
  };
  for (const structured::Dimension& dim : access.dims) {
    if (any_factor(dim.index, moves_it)) return std::nullopt;
  }
  return coefficient_in(access, axis);
}

std::vector<int> loop_order(const Loops& loops) {
  const Nest& nest = loops.nest;
  const AxisSet axes = fuse::kept_axes(nest);
  // Only accesses that move along all of the axes can tell their order.
  std::vector<double> weight(nest.axes.size());
  for (const Access* access : fuse::accesses(nest)) {
    if ((axes & ~fuse::axes_of(*access)).any()) continue;
    for (const int axis : members(axes)) {
      weight[axis] += std::abs(fuse::estimate(coefficient_in(*access, axis).value_or(0)));
    }
  }
  std::vector<int> order = members(axes);
  std::ranges::stable_sort(order, [&](int a, int b) { return weight[a] > weight[b]; });
  std::ranges::stable_partition(order, [&](int axis) { return !loops.limits.contains(axis); });
  return order;
}

}  // namespace tilefold::tile
