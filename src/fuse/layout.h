#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Collapses the axes that every access walks alike, so that loops are few and long.
void collapse_axes(Kernel& kernel);

/// Shrinks each buffer that never leaves its kernel to the size of one block.
void assign_scratch(Kernels& kernels);

}  // namespace tilefold::fuse
