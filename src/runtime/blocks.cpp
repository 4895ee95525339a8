#include "runtime/blocks.h"

#include <algorithm>

#include "runtime/plan.h"
#include "shape/integers.h"
#include "support/containers.h"

namespace tilefold::runtime {
namespace {

// Less than this does not pay for handing work to another thread.
constexpr double kLeastCyclesPerTask = 8000;
// With several tasks each, the others can make up for a thread that is held up.
constexpr double kMostTasksPerThread = 8;

/// Cuts axes, outermost first, until there are `wanted` blocks or none can be shorter.
void cut(Blocks& blocks, std::span<const Extent> grid, std::int64_t wanted, int threads,
         std::int64_t Extent::* shortest) {
  for (int axis = 0; axis < length(grid) && blocks.count < wanted; ++axis) {
    const Extent& extent = grid[axis];
    if (extent.least == GridAxis::kNeverCut) continue;
    const std::int64_t before = ceiling_quotient(extent.size, blocks.sizes[axis]);
    const std::int64_t others = blocks.count / before;
    std::int64_t pieces =
        std::min(ceiling_quotient(wanted, others), extent.size / (extent.*shortest));
    if (others % threads != 0 && pieces > threads && pieces < extent.size)
      pieces -= pieces % threads;
    if (pieces <= before) continue;
    blocks.sizes[axis] =
        std::min(extent.size, round_up(ceiling_quotient(extent.size, pieces), extent.granule));
    blocks.count = others * ceiling_quotient(extent.size, blocks.sizes[axis]);
  }
}

}  // namespace

int threads_for(double cycles, int available) {
  return static_cast<int>(std::clamp<double>(cycles / kLeastCyclesPerTask, 1, available));
}

Blocks efficient_blocks(std::span<const Extent> grid, double cycles, int threads,
                        std::int64_t at_least) {
  const double each =
      threads == 1 ? 1
                   : std::clamp(cycles / kLeastCyclesPerTask / threads, 1.0, kMostTasksPerThread);
  Blocks blocks{mapped(grid, [](const Extent& extent) { return extent.size; })};
  cut(blocks, grid, std::max(at_least, static_cast<std::int64_t>(each) * threads), threads,
      &Extent::least);
  return blocks;
}

Blocks blocks_within(std::span<const std::int64_t> extents, std::int64_t points) {
  Blocks blocks{std::vector<std::int64_t>(extents.size(), 1)};
  if (!extents.empty())
    blocks.sizes.back() = std::max<std::int64_t>(1, std::min(points, extents.back()));
  for (int axis = 0; axis < length(extents); ++axis)
    blocks.count *= ceiling_quotient(extents[axis], blocks.sizes[axis]);
  return blocks;
}

Blocks parallel_blocks(std::span<const Extent> grid, double cycles, int threads,
                       std::int64_t at_least) {
  Blocks blocks = efficient_blocks(grid, cycles, threads, at_least);
  if (!is_balanced(blocks, threads))
    cut(blocks, grid, blocks.count * threads, threads, &Extent::granule);
  return blocks;
}

bool is_balanced(const Blocks& blocks, int threads) {
  return blocks.count % threads == 0 || blocks.count >= std::int64_t{4} * threads;
}

}  // namespace tilefold::runtime
