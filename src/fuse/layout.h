#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Collapses the axes that every access walks alike, so that loops are few and long.
void collapse_axes(Kernel& kernel);

/// Lists as scratch each buffer that never leaves its kernel.
void find_scratch(Kernels& kernels);

/// Shrinks the kernel's scratch to the size of one block.
void shrink_scratch(Kernel& kernel, Kernels& kernels);

}  // namespace tilefold::fuse
