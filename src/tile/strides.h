#pragma once

// How a nest's accesses move through memory along its axes.

#include <optional>
#include <vector>

#include "fuse/kernels.h"

namespace tilefold::tile {

using fuse::AxisSet;
using fuse::Loops;
using structured::BufferId;
using structured::Nest;
using structured::NodeId;

/// Whether it is a stride of 1 that a broadcast may turn into 0.
bool is_unit_or_zero(const Size& stride);

/// Whether the access's lanes are far apart, and its steps along the other axis are neighbours.
bool is_transposable(const structured::Access& access, int lane_axis, int step_axis);

/// The kept axes, from the one with the longest strides to the one with the shortest. An axis that
/// a chunk limits is inside the one that counts chunks.
std::vector<int> loop_order(const Loops& loops);

/// The layout of a split's states, in which the lanes of both its passes touch neighbours.
structured::Access state_access(const Loops& chunks, int lane_axis);

/// How far an access moves for a step along `axis`; nothing if that is not the same for each step.
std::optional<Size> stride_along(const structured::Access& access, int axis,
                                 const std::vector<AxisSet>& varies);

/// The rows' loads that a step of the sweep does not move by a constant. Each costs a register.
std::vector<NodeId> with_long_steps(const Nest& nest, int row_axis);

}  // namespace tilefold::tile
