#pragma once

#include <functional>

#include "tile/placement.h"

namespace tilefold::tile {

/// A reduction in two passes. The first reduces each chunk by itself, so that chunks can run in
/// parallel and rounding errors do not pile up. The second merges their states, float32 ones in
/// float64, and does the epilogue. Both have the kept axes under their old numbers.
struct SplitReduction {
  Loops chunks;
  Nest merge;
};

/// Makes a buffer for one part of the chunks' states, given the dimensions to view it by, which it
/// may change, and returns that view.
using MakeScratch = std::function<structured::Access(DType, std::vector<structured::Dimension>)>;

/// The nest's kept axes come before its reduced ones.
SplitReduction split_reduction(const Nest& nest, const Placement& placement,
                               const MakeScratch& make_scratch);

}  // namespace tilefold::tile
