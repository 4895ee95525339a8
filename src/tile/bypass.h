#pragma once

#include "tile/placement.h"

namespace tilefold::tile {

/// For each output that the stage may store past the caches, which saves reading each line before
/// it is written: 1 at the sizes where it should, and otherwise 0.
std::map<BufferId, Size> bypassing_stores(const fuse::Kernels& kernels, const fuse::Kernel& kernel,
                                          const fuse::Stage& stage, const Placement& placement,
                                          const Target& target);

}  // namespace tilefold::tile
