#pragma once

// Sums that need the result of an earlier reduction over the same axes, and yet can be taken chunk
// by chunk. A *pivot* p, which the chunk has by itself, stands in for that result m, and the merge
// corrects for the difference:
//
//   moments         sum (x - m)^2     =  sum (x - p)^2 + (p - m) (2 sum (x - p) + n (p - m))
//   rescaled sums   sum exp(x - m) y  =  exp(p - m) sum exp(x - p) y
//
// Both hold for any finite m and p. The chunk's mean keeps the first from cancelling, and its
// maximum keeps the second from overflowing.

#include <optional>
#include <span>

#include "fuse/split.h"

namespace tilefold::fuse {

/// The nodes x and m of a difference.
struct Deviation {
  NodeId element = 0, center = 0;
};

/// Matches `(x - m) * (x - m)`.
std::optional<Deviation> squared_deviation(const Nest& nest, NodeId node);
/// Matches `exp(x - m)`.
std::optional<Deviation> shifted_exponential(const Nest& nest, NodeId node);

/// A reducer of `earlier` of this kind whose element is the same as the node of `stage`. The two
/// stages have the kernel's outer axes and the same reduced ones, and no others.
std::optional<NodeId> reducer_of(const Stage& earlier, structured::Reducer::Kind kind,
                                 const Stage& stage, NodeId element);

/// Makes the access to a new buffer, with an element for each chunk.
using MakeState = std::function<Access(DType)>;

/// A chunk's share of the sum of squared deviations, in the merge. `sums` has each chunk's sum of
/// x.
Expr chunk_of_squares(TwoPasses& passes, Deviation deviation, const Access& sums,
                      const MakeState& make_state);

/// A chunk's `exp(x - p)`, and in the merge its `exp(p - m)`. `maxima` has each chunk's maximum.
struct Rescaling {
  Expr exponential, weight;
};
Rescaling chunk_of_exponentials(TwoPasses& passes, Deviation deviation, const Access& maxima);

}  // namespace tilefold::fuse
