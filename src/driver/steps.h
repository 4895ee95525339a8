#pragma once

// Questions about a fused step that the report, the profile and the page share.

#include <vector>

#include "fuse/kernels.h"

namespace tilefold {

bool checks_indices(const fuse::Step& step);

/// Whether `explain` counts it as a kernel. Checks of indices and work on constants or sizes are
/// not.
bool is_listed(const fuse::Kernels& kernels, const fuse::Step& step);

/// What `of_step`, which is `buffers_read` or `buffers_written`, gives for all parts of the step.
std::vector<fuse::BufferId> buffers(
    const fuse::Step& step, std::vector<fuse::BufferId> (*of_step)(const structured::Step&));

/// Sorted, once each.
std::vector<int> origins_of(const fuse::Step& step);

}  // namespace tilefold
