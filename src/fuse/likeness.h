#pragma once

#include <cstddef>
#include <vector>

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// All that a kernel does, without saying to which buffers. Equal layers have equal likenesses.
struct Likeness {
  Shape numbers;
  std::vector<structured::Node> nodes;

  bool operator==(const Likeness&) const = default;

  struct Hash {
    std::size_t operator()(const Likeness& likeness) const;
  };
};

/// Also lists the kernel's buffers, in an order in which those of like kernels correspond.
Likeness likeness(const Kernel& kernel, const Kernels& kernels, std::vector<BufferId>& buffers);

}  // namespace tilefold::fuse
