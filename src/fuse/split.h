#pragma once

// Cutting long axes into chunks.

#include <functional>
#include <map>
#include <span>

#include "fuse/kernels.h"
#include "fuse/rewrite.h"

namespace tilefold::fuse {

/// Cuts `axes` so that a chunk is a run of about `elements` neighbours. Each then walks one chunk,
/// and a new kept axis counts the chunks. Gives what stands for each of the old axes.
std::vector<Size> cut_into_chunks(Loops& loops, std::span<const int> axes, std::int64_t elements);

/// Builds a reduction in two passes. The first reduces each chunk by itself, so that chunks can run
/// in parallel and rounding errors do not pile up. The second merges their states and does the
/// epilogue. Both have the nest's kept axes, which come first in it, under their old numbers.
class TwoPasses {
 public:
  TwoPasses(const Nest& nest, std::int64_t chunk_elements);
  TwoPasses(const TwoPasses&) = delete;

  /// A value of a chunk that the first pass has in `access`, as the second sees it.
  Expr in_merge(const Access& access, DType type);
  /// Has the first pass store `part` there, and gives it as the second sees it.
  Expr hand_over(Expr part, const Access& access);
  /// Merges the states of the nest's reducer. What would round in float32 merges in float64.
  void merge_states(NodeId reducer, std::vector<Expr> states);
  /// Adds the nest's stores that follow the sweep, once all its reducers are merged.
  void finish_epilogue();

  Loops chunks;
  Nest merge;
  Copier to_chunks, between, to_merge;

 private:
  const Nest& nest_;
  std::map<NodeId, std::vector<Expr>> merged_;
};

struct SplitReduction {
  Loops chunks;
  Nest merge;
  std::vector<Size> axes;  ///< what stands in `chunks` for each of the nest's
};

/// Makes a buffer for one part of the states of these chunks, and gives the access to it.
using MakeStates = std::function<Access(DType, const Loops& chunks)>;

SplitReduction split_reduction(const Nest& nest, std::int64_t chunk_elements,
                               const MakeStates& make_states);

}  // namespace tilefold::fuse
