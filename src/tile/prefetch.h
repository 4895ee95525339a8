#pragma once

#include <map>

#include "fuse/kernels.h"
#include "tile/placement.h"

namespace tilefold::tile {

/// For each buffer that the kernel's stage streams through, how many elements ahead to prefetch.
///
/// The first stage to read a buffer looks a little way ahead. A later one finds it in the cache and
/// leaves memory idle, so it fetches the next block.
std::map<BufferId, Size> prefetch_distances(const fuse::Kernels& kernels,
                                            const fuse::Kernel& kernel, int stage,
                                            const Placement& placement, const Target& target);

}  // namespace tilefold::tile
