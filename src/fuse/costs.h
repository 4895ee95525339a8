#pragma once

// The fuser's heuristics. They change speed only, save those of chunks, which set the rounding.

#include "structured/program.h"

namespace tilefold::fuse {

/// Fusion is decided once, taking every unknown size to be this.
inline constexpr double kUnknownSize = 1024;

/// A reduction over at most this many elements is spelled out, and then fuses as elementwise work.
inline constexpr int kMostUnrolledElements = 4;

/// Computing a value this many times over counts as once, which lets padding fuse.
inline constexpr double kAboutOnce = 1.25;

/// Work up to this cost, on one operand, is done again up to this many times, and not stored.
inline constexpr int kCheapCost = 3;
inline constexpr double kMostCheapRepeats = 3;

/// A value with fewer elements than this is stored and stays in the cache, however cheap it is.
inline constexpr double kLeastLargeCount = kUnknownSize * kUnknownSize;
/// Work up to this cost on a product's operand is done while that is packed.
inline constexpr int kMostPackedCost = 8;

/// Top-k by itself gives each row up to this length a lane, which a stage cannot.
inline constexpr int kLongestUnfusedSelection = 32;

/// A producer this much smaller than a kernel's data may not cost the kernel an outer axis.
inline constexpr double kSideComputationRatio = 4;

/// Fewer channels than this would leave most lanes idle, so they stay where the model has them.
inline constexpr int kLeastInnermostChannels = 8;

/// A fixed matrix that is this large both ways is a layer's weights. Attention's heads are
/// narrower.
inline constexpr int kLeastWeightsWidth = 256;

// These keep compile time in step with the graph, and a sweep's state in registers.
inline constexpr int kMostBodyNodes = 256;
inline constexpr int kMostStores = 64;
inline constexpr int kMostOrigins = 1024;  ///< of a nest, to whose body views add nothing
inline constexpr int kMostAxes = 48;
inline constexpr int kMostSiblings = 4;
inline constexpr int kMostStoresOfSiblings = 16;
inline constexpr int kMostStages = 16;

/// How a reduced axis is streamed. These change the rounding, so no machine has its own.
struct Chunking {
  std::int64_t elements;       ///< of a row in one chunk
  std::int64_t longest_whole;  ///< a row up to this length is not streamed
};
inline constexpr Chunking kChunksOfRows{8192, 65536};
/// A GPU keeps a whole row, or a chunk of one, in a block's shared memory.
inline constexpr Chunking kChunksOfRowsOnChip{4096, 8192};
/// Many columns are walked side by side, so a few elements of each fill the cache.
inline constexpr Chunking kChunksOfColumns{64, 256};
inline constexpr Chunking kChunksOfColumnsOnChip{256, 256};
/// Runs of neighbours up to this length count as columns.
inline constexpr int kLongestShortRun = 4;
/// A product's result, which comes for a hundred rows at a time.
inline constexpr Chunking kChunksOfScores{512, 1024};
/// A longer sweep is split to bound its rounding error, which a streamed product cannot be.
inline constexpr std::int64_t kLongestStreamedSweep = 8192;

/// A size's value when its symbols are large.
double estimate(const Size& size);

/// The cost of evaluating one node, roughly in vector instructions. Loads are not counted.
int cost(const structured::Node& node);

}  // namespace tilefold::fuse
