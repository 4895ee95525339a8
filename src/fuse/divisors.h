#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// Turns `sum(exp(x - max) / total * y)` into `sum(exp(x - max) * y) / total`. That saves a stage,
/// and leaves a sum that can be streamed. Such weights are at most 1, so the sum overflows no
/// sooner than that of the y alone would.
void move_divisors_out_of_sums(Kernel& kernel);

}  // namespace tilefold::fuse
