#pragma once

// What a chunk of a long axis can know, and so which of a kernel's stages can be streamed.

#include <cstdint>
#include <map>
#include <vector>

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// A node of one of a kernel's stages.
struct StageNode {
  int stage = 0;
  NodeId node = 0;
  auto operator<=>(const StageNode&) const = default;
};

/// What a chunk can know of a value.
struct Knowledge {
  enum class Kind : std::uint8_t {
    Exact,
    Scaled,  ///< all but a weight, which is the same throughout the chunk
    Late,    ///< nothing, as it needs other chunks
  };
  Kind kind = Kind::Exact;
  StageNode exponential;  ///< if scaled: where it has its weight from
};

/// The part that a stage plays in the streamed form of its kernel.
struct StreamRole {
  enum class Kind : std::uint8_t {
    Before,     ///< needs nothing from the stream
    Producer,   ///< keeps the streamed axes
    Reduction,  ///< reduces them, and has its chunks' states merged afterwards
    Selection,  ///< is top-k along them
    After,
  };
  Kind kind = Kind::Before;
  std::vector<int> axes;         ///< the streamed ones, if it has them all
  std::vector<Knowledge> known;  ///< by node
  /// For nodes `exp(x - m)` and `(x - m) * (x - m)`: the maximum or the sum of x in an earlier
  /// stage, whose state for a chunk gives the pivot.
  std::map<NodeId, StageNode> maxima, sums;
};

/// For each stage, its role if the reduced axes of stage `seed` are streamed.
std::vector<StreamRole> stream_roles(const Kernel& kernel, int seed);

/// Whether the nest has these axes and reduces none of them.
bool keeps(const Nest& nest, const std::vector<int>& axes);

/// Whether the store happens for each element of the streamed axes, and not once for all.
bool is_for_each_element(const structured::Store& store, const Nest& nest, const StreamRole& role);

}  // namespace tilefold::fuse
