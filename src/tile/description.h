#pragma once

// Schedules in words, for `explain`.

#include <string>
#include <vector>

#include "tile/variants.h"

namespace tilefold::tile {

std::string describe(const fuse::Stage& stage, const std::vector<Choice>& choices,
                     const fuse::Kernels& kernels);

/// As in "n >= 64 and m <= 8".
std::string describe_guard(const Shape& guard, const fuse::Kernels& kernels);

}  // namespace tilefold::tile
