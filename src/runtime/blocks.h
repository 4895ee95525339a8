#pragma once

// How a grid is cut into tasks. None of this can change a result.

#include <cstdint>
#include <span>
#include <vector>

namespace tilefold::runtime {

/// A `GridAxis` at known sizes.
struct Extent {
  std::int64_t size = 1, granule = 1, least = 1;
};

struct Blocks {
  std::vector<std::int64_t> sizes;  ///< of a block, along each axis
  std::int64_t count = 1;
};

/// How many of `available` threads this much work pays for.
int threads_for(double cycles, int available);

/// Blocks that run efficiently, `at_least` of them if the grid has room, and a few for each thread.
Blocks efficient_blocks(std::span<const Extent> grid, double cycles, int threads,
                        std::int64_t at_least = 1);

/// The same, but smaller than is efficient where threads would otherwise have none.
Blocks parallel_blocks(std::span<const Extent> grid, double cycles, int threads,
                       std::int64_t at_least = 1);

/// Blocks of at most this many points, but at least one, that are runs along the last axis.
Blocks blocks_within(std::span<const std::int64_t> extents, std::int64_t points);

/// Whether all threads have about the same to do.
bool is_balanced(const Blocks& blocks, int threads);

}  // namespace tilefold::runtime
