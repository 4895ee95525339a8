#pragma once

#include <optional>

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// The call as a stage, if it is a top-k of contiguous rows. It has no outer axes yet.
std::optional<Stage> as_stage(const structured::Call& call,
                              const std::vector<structured::Buffer>& buffers);

}  // namespace tilefold::fuse
