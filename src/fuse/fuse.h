#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Inlines nests into one another, then groups what is left into kernels. It is the list of this
/// layer's passes.
Kernels fuse(structured::Program program, const Settings& settings = {});

}  // namespace tilefold::fuse
