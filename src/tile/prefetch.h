#pragma once

// What to prefetch, so that memory is busy all the time.

#include "tile/placement.h"

namespace tilefold::tile {

/// Of the stages that walk the same box as this one, the one with most to do.
const fuse::Stage* busiest_like(const fuse::Stage& stage, const fuse::Kernel& kernel);

/// A little way ahead in each buffer that the nest streams through. `is_cached` tells the buffers
/// that are there already.
std::vector<Lookahead> own_lookaheads(const Nest& nest, const Placement& placement,
                                      const Target& target,
                                      const std::function<bool(BufferId)>& is_cached);

/// A stage that works on what is in the cache leaves memory idle. The one with most to do therefore
/// fetches the next block of what earlier stages read, and this block of what later ones write.
std::vector<Lookahead> lookaheads_for_others(const fuse::Kernels& kernels,
                                             const fuse::Kernel& kernel, const fuse::Stage& stage,
                                             const Placement& placement, const Target& target);

}  // namespace tilefold::tile
