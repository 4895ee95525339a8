#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Joins a kernel that summarises a large buffer to the next one that reads that buffer, where only
/// a little work on the summary lies between them. The second reading then finds a block, or a
/// chunk, in the cache. Grouping does not, since to each consumer the summary is a side
/// computation.
void join_rereading_kernels(Kernels& kernels);

}  // namespace tilefold::fuse
