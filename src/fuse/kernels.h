#pragma once

#include <string>
#include <variant>
#include <vector>

#include "structured/program.h"

namespace tilefold::fuse {

using structured::BufferId;
using structured::Nest;

/// One nest of a kernel.
struct Stage {
  Nest nest;
  std::vector<int> outer;  ///< for each of the kernel's outer axes, the kept axis that is it here
};

/// Nests that share outer axes. At a point of those axes a stage needs only what earlier stages
/// wrote at that point, so all stages can run on one block of points before the next block starts.
struct Kernel {
  Shape outer;
  std::vector<Stage> stages;
  /// Buffers that no other step uses. They hold one block only: in their accesses an outer axis has
  /// the size `block_size` gives.
  std::vector<BufferId> scratch;
  std::vector<std::string> reasons;  ///< why its producers are not part of it
};

using Step = std::variant<Kernel, structured::Call>;

/// A program after fusion.
struct Kernels {
  std::vector<std::string> dim_names;
  Signature signature;
  std::vector<structured::Buffer> buffers;
  std::vector<bool>
      is_constant;  ///< for each buffer, whether every call gives it the same contents
  std::vector<BufferId> inputs, outputs;
  std::vector<Step> steps;
  std::vector<std::string> origins;
};

/// The most points that a block has along an outer axis. The runtime picks it for each kernel.
inline Size block_size(const Kernels& kernels, int outer_axis) {
  return Symbol::dim(static_cast<int>(kernels.dim_names.size()) + outer_axis);
}

/// The stage's access to a buffer that holds only one block.
structured::Access in_block(structured::Access access, const Stage& stage, const Kernels& kernels);

/// Whether the kernel works on constants alone, and so runs once.
inline bool is_setup(const Kernels& kernels, const Kernel& kernel) {
  return kernels.is_constant[kernel.stages.front().nest.stores.front().access.buffer];
}

/// The names of the program's sizes, and then of the block sizes.
std::vector<std::string> size_names(const Kernels& kernels);

/// Inlines nests into one another, then groups what is left into kernels.
Kernels fuse(structured::Program program);

void verify(const Kernels& kernels);
std::string to_string(const Kernels& kernels);

}  // namespace tilefold::fuse
