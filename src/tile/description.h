#pragma once

// Schedules in words, for `explain`.

#include <string>
#include <vector>

#include "tile/variants.h"

namespace tilefold::tile {

std::string describe(const fuse::Stage& stage, const std::vector<Choice>& choices,
                     const fuse::Kernels& kernels);

/// The line in front of the stages of a kernel's streamed form.
std::string describe_guard(const Shape& guard, const fuse::Kernels& kernels);

}  // namespace tilefold::tile
