#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fuse/analysis.h"
#include "structured/program.h"

namespace tilefold::fuse {

/// A nest, some of whose axes may be cut into chunks. The last chunk is short.
struct Loops {
  Nest nest;
  AxisSet chunk_axes;  ///< kept axes that count chunks
  /// For the axes that may end before their extent: where, in terms of the chunk axes.
  std::map<int, Size> limits;
};

/// Top-k as a stage. The nest is an arg-reduction, which says where the elements are and where the
/// first of the k values and indices go.
struct Selection {
  bool largest = true;
  Size k, length;
  Size stride = 1;  ///< between a row's results
};

/// One nest of a kernel.
struct Stage : Loops {
  /// For each of the kernel's outer axes, the kept axis that is it here. In a streamed stage, the
  /// chunk axes follow.
  std::vector<int> outer;
  std::optional<Selection> selection;
  bool is_merge = false;  ///< whether it merges the states of chunks, which is little work

  bool is_streamed() const { return chunk_axes.any(); }
};

/// Nests that share outer axes. At a point of those axes a stage needs only what earlier stages
/// wrote at that point, so all stages can run on one block of points before the next block starts.
struct Kernel {
  Shape outer;
  /// How many chunks there are of each streamed axis. The streamed stages are neighbours, and share
  /// chunks as all share outer axes.
  Shape chunks;
  std::vector<Stage> stages;
  /// Buffers that no other step uses. They hold one block only: in their accesses an outer axis has
  /// the size `block_size` gives.
  std::vector<BufferId> scratch;
  /// The same for buffers that only streamed stages use, which hold a block of chunks.
  std::vector<BufferId> chunk_scratch;
  std::vector<std::string> reasons;  ///< why its producers are not part of it
  /// The form that runs in its place wherever all of that form's `guard` is at least 0.
  std::shared_ptr<const Kernel> streamed;
  Shape guard;
};

bool is_scratch(const Kernel& kernel, BufferId buffer);

using Step = std::variant<Kernel, structured::Call, structured::Control>;

/// A program after fusion.
struct Kernels {
  Facts facts;
  Signature signature;
  std::vector<structured::Buffer> buffers;
  std::vector<bool>
      is_constant;  ///< for each buffer, whether every call gives it the same contents
  std::vector<BufferId> inputs, outputs;
  std::vector<Step> steps;
  std::vector<std::string> origins;
  std::vector<Kernels> bodies;
};

/// The most points that a block has along an outer axis. The runtime picks it for each kernel.
inline Size block_size(const Kernels& kernels, int outer_axis) {
  return Symbol::dim(static_cast<int>(kernels.facts.dim_names().size()) + outer_axis);
}

/// The same for the block that streamed stages run on, along an outer or chunk axis.
inline Size streamed_block_size(const Kernels& kernels, const Kernel& kernel, int axis) {
  return block_size(kernels, static_cast<int>(kernel.outer.size()) + axis);
}

/// The stage's access to a buffer that holds only one block of the kernel's outer axes.
Access in_block(Access access, const Stage& stage, const Kernel& kernel, const Kernels& kernels);

/// Whether the kernel works on constants alone, and so runs once.
inline bool is_setup(const Kernels& kernels, const Kernel& kernel) {
  return kernels.is_constant[kernel.stages.front().nest.stores.front().access.buffer];
}

inline bool is_setup(const Kernels& kernels, const Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step);
  return kernel != nullptr && is_setup(kernels, *kernel);
}

/// Where a kernel's stages keep what they pass on, which decides what is worth streaming.
enum class Locality : std::uint8_t { Cache, SharedMemory };

/// What a processor can multiply and sum within each 32-bit lane: two pairs of int16, or also four
/// pairs of a uint8 and an int8.
enum class DotProducts : std::uint8_t { None, Pairs, Bytes };

struct Settings {
  Locality locality = Locality::Cache;
  DotProducts dots = DotProducts::None;
  Poll poll = [] {};  ///< is called for each step in each pass
};

/// Whether the stage is a product or top-k. On a GPU those divide their work in ways of their own,
/// and so share no block with other stages.
bool stands_alone(const Stage& stage);

void verify(const Kernels& kernels);
std::string to_string(const Kernel& kernel, const Kernels& kernels);
std::string to_string(const Kernels& kernels);

}  // namespace tilefold::fuse
