#include "tile/bypass.h"

#include <algorithm>

#include "fuse/traffic.h"
#include "support/memory.h"
#include "tile/prefetch.h"

namespace tilefold::tile {
namespace {

/// In a run this long, the lines that are written in part do not matter.
constexpr int kLongRun = 4096;

Size is_positive(const Size& size) { return min(1, max(0, size)); }

/// 1 if each run of the access along its last axis is whole lines or is long.
Size fills_lines(const structured::Access& access, const Nest& nest, DType type) {
  const int line = static_cast<int>(kCacheLineBytes) / size_of(type);
  const std::optional<Symbol> last = access.dims.back().index.symbol();
  if (!last || last->kind != Symbol::Kind::Axis) return 0;
  const Size run = nest.axes[last->id].extent;
  return is_positive(
      max(run + 1 - kLongRun, 1 - floor_mod(run, line) - floor_mod(access.dims.back().size, line)));
}

}  // namespace

std::map<BufferId, Size> bypassing_stores(const fuse::Kernels& kernels, const fuse::Kernel& kernel,
                                          const fuse::Stage& stage, const Placement& placement,
                                          const Target& target) {
  // These write many streams at once. And a busier stage fetches the lines while memory is idle.
  if (placement.kind == Placement::Kind::Outer || placement.is_banded || placement.is_strided ||
      busiest_like(stage, kernel) != &stage) {
    return {};
  }
  std::map<BufferId, Size> all;
  std::optional<Size> traffic;
  for (const structured::Store& store : stage.nest.stores) {
    const structured::Buffer& buffer = kernels.buffers[store.access.buffer];
    const auto reads_it = [&](const fuse::Stage& other) {
      return !fuse::loads_of(other.nest, store.access.buffer).empty();
    };
    if (buffer.role != structured::Buffer::Role::Output || store.access.dims.empty() ||
        !fuse::spans(store.access, stage.nest) || std::ranges::any_of(kernel.stages, reads_it)) {
      continue;
    }
    if (!traffic) traffic = bytes_moved(kernels, kernel);
    // Otherwise whoever reads the output next would have found it in the cache.
    const Size overflows =
        is_positive(min(*traffic - target.shared_cache_bytes,
                        buffer.count * size_of(buffer.type) - target.shared_cache_bytes / 8));
    const Size wish = overflows * fills_lines(store.access, stage.nest, buffer.type);
    if (wish != 0) all[store.access.buffer] = wish;
  }
  return all;
}

}  // namespace tilefold::tile
