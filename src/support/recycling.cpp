#include "support/recycling.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>
#include <vector>

#include "support/memory.h"

namespace tilefold {
namespace {

// Below this, malloc is quicker and keeps its pages too.
constexpr std::size_t kLeastBytes = 4096;
constexpr std::size_t kMostIdleBlocks = 256;
constexpr std::size_t kMostIdleBytes = std::size_t{1} << 30U;

std::size_t most_idle_bytes() { return std::min(kMostIdleBytes, memory_limit() / 8); }

/// Capacities are powers of two, so a few blocks serve all sizes. What is never written of one
/// takes no memory.
struct Block {
  std::shared_ptr<void> memory;
  std::size_t capacity = 0;
  std::size_t used = 0;  ///< the most that it has been asked for
};

class IdleBlocks {
 public:
  IdleBlocks() { blocks_.reserve(kMostIdleBlocks + 1); }  // so that `keep` cannot throw

  /// The latest block of this capacity, whose contents are the likeliest to be in the cache.
  Block take(std::size_t capacity) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find(blocks_.rbegin(), blocks_.rend(), capacity, &Block::capacity);
    if (found == blocks_.rend()) return {reserve(capacity), capacity};
    return remove(std::next(found).base());
  }

  void keep(Block block) {
    const std::scoped_lock lock(mutex_);
    bytes_ += block.used;
    blocks_.push_back(std::move(block));
    while (blocks_.size() > kMostIdleBlocks || bytes_ > most_idle_bytes()) remove(blocks_.begin());
  }

  std::mutex& mutex() { return mutex_; }

 private:
  Block remove(std::vector<Block>::iterator place) {
    Block block = std::move(*place);
    blocks_.erase(place);
    bytes_ -= block.used;
    return block;
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;  ///< the latest last
  std::size_t bytes_ = 0;
};

/// Never destroyed, since an output may outlive the static objects.
IdleBlocks& idle_blocks() {
  static auto* const blocks = new IdleBlocks;
  return *blocks;
}

// A forked child must not find the lock held by a thread that it does not have.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { idle_blocks().mutex().lock(); }, [] { idle_blocks().mutex().unlock(); },
                   [] { idle_blocks().mutex().unlock(); });

}  // namespace

std::shared_ptr<void> allocate_recycled(std::size_t bytes) {
  if (bytes < kLeastBytes || bytes > most_idle_bytes()) return allocate(bytes);
  Block block = idle_blocks().take(std::bit_ceil(bytes));
  void* const start = block.memory.get();
  if (bytes > block.used) {
    prefer_huge_pages(start, bytes);
    block.used = bytes;
  }
  return {start, [held = std::move(block)](void*) mutable { idle_blocks().keep(std::move(held)); }};
}

}  // namespace tilefold
