#pragma once

// The means to put a nest in front of a kernel's stages. Whether to is decided elsewhere.

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// For each outer axis of the kernel, the producer's axis that is the same, or -1. Where a reshape
/// lies between the two, it first splits the axes of whichever has the coarser view.
std::vector<int> line_up(Kernel& kernel, Nest& producer);

/// Makes the producer the first stage. The kernel loses the outer axes that it lacks.
void prepend(Kernel& kernel, Nest producer, std::vector<int> shared);

}  // namespace tilefold::fuse
