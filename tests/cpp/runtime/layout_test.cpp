#include <gtest/gtest.h>

#include <random>

#include "runtime/arena.h"
#include "runtime/blocks.h"
#include "shape/integers.h"

namespace tilefold::runtime {
namespace {

TEST(Arena, LiveBuffersNeverOverlapAndGapsAreReused) {
  std::mt19937 random(2);
  ArenaLayout arena;
  std::vector<std::pair<std::int64_t, std::int64_t>> live;
  for (int step = 0; step < 2000; ++step) {
    const auto bytes = static_cast<std::int64_t>(1 + random() % 1000);
    const std::int64_t offset = arena.take(bytes);
    for (const auto& [start, size] : live)
      ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
    live.emplace_back(offset, bytes);
    if (live.size() < 8) continue;
    std::swap(live[random() % live.size()], live.back());
    arena.give_back(live.back().first, live.back().second);
    live.pop_back();
  }
  EXPECT_LT(arena.bytes(), 16 * 1024);
}

TEST(Blocks, CoverTheGridAndStartOnGranules) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Extent> grid(random() % 4);
    for (Extent& axis : grid) {
      axis.granule = static_cast<std::int64_t>(1 + random() % 16);
      axis.least = axis.granule * static_cast<std::int64_t>(1 + random() % 8);
      axis.size = static_cast<std::int64_t>(1 + random() % 300);
    }
    const Blocks blocks = parallel_blocks(grid, 1e9, static_cast<int>(1 + random() % 8));
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      ASSERT_TRUE(blocks.sizes[axis] == grid[axis].size ||
                  blocks.sizes[axis] % grid[axis].granule == 0);
      count *= ceiling_quotient(grid[axis].size, blocks.sizes[axis]);
    }
    ASSERT_EQ(blocks.count, count);
  }
}

TEST(Blocks, SmallWorkStaysOnOneThread) {
  EXPECT_EQ(threads_for(100, 8), 1);
  EXPECT_EQ(threads_for(1e9, 8), 8);
}

}  // namespace
}  // namespace tilefold::runtime
