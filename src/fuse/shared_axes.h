#pragma once

// Which axes of two nests are the same axis.

#include <map>
#include <optional>
#include <vector>

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Where an axis walks a buffer, whatever view the access has of it.
struct Walk {
  Size stride, size;
  bool operator==(const Walk&) const = default;
};

/// The walk of each of `axes` that has one dimension of the access to itself and is in no other.
std::vector<std::optional<Walk>> walks(const Access& access, const Nest& nest, const AxisSet& axes);

/// How these axes walk the access; nothing unless each has a walk.
std::optional<std::vector<Walk>> walks_of(const Access& access, const Nest& nest,
                                          const std::vector<int>& axes);

/// For each stage, its axes that are the same as the reduced axes of stage `seed`, or none.
std::vector<std::vector<int>> axes_shared_with(const Kernel& kernel, int seed);

}  // namespace tilefold::fuse
