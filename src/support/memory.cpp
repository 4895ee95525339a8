#include "support/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/cgroup.h"
#include "support/error.h"

namespace tilefold {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;

std::size_t read_memory_limit() {
  double limit = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  limit = std::min(limit, cgroup_memory_bytes().value_or(limit));
  if (rlimit address_space{}; getrlimit(RLIMIT_AS, &address_space) == 0) {
    limit = std::min(limit, static_cast<double>(address_space.rlim_cur));
  }
  return static_cast<std::size_t>(limit);
}

}  // namespace

std::size_t memory_limit() {
  static const std::size_t limit = read_memory_limit();
  return limit;
}

std::shared_ptr<void> allocate(std::size_t bytes) {
  std::shared_ptr<void> memory = reserve(bytes);
  prefer_huge_pages(memory.get(), bytes);
  return memory;
}

void prefer_huge_pages(void* reserved, std::size_t bytes) {
  if (bytes >= kHugePageBytes) madvise(reserved, bytes, MADV_HUGEPAGE);
}

std::shared_ptr<void> reserve(std::size_t bytes) {
  const bool large = bytes >= kHugePageBytes;
  if (large && bytes > memory_limit()) {
    fail("a buffer of {} bytes is larger than the memory that the process may have, {} bytes",
         bytes, memory_limit());
  }
  // Aligned by hand, because malloc reuses freed blocks far better than aligned_alloc does.
  const std::size_t alignment = large ? kHugePageBytes : kCacheLineBytes;
  std::size_t space = bytes + alignment;
  void* const block = std::malloc(space);
  if (block == nullptr) {
    fail(
        "out of memory: no room for a buffer of {} bytes in the {} bytes that the process may have",
        bytes, memory_limit());
  }
  void* start = block;
  std::align(alignment, bytes, start, space);
  return {start, [block](void*) { std::free(block); }};
}

}  // namespace tilefold
