#include "tile/prefetch.h"

#include "support/containers.h"

namespace tilefold::tile {

std::map<BufferId, Size> prefetch_distances(const fuse::Kernels& kernels,
                                            const fuse::Kernel& kernel, int stage,
                                            const Placement& placement, const Target& target) {
  // A sweep across columns comes back to a row only after all the others, so it looks less far.
  constexpr int kBytesAheadInRow = 4096;
  constexpr int kBytesAheadInColumns = 256;
  // With more rows than this the next strip is too far off, so it looks down its own.
  constexpr int kMostRowsOfStrip = 64;
  constexpr int kRowsAhead = 6;
  if (placement.kind == Placement::Kind::Outer) return {};
  const auto& [nest, outer] = kernel.stages[stage];
  const bool walks_columns =
      placement.kind == Placement::Kind::Across && fuse::reduced_axes(nest).any();

  std::map<BufferId, Size> distances;
  for (const NodeId load : fuse::nodes_of<structured::Load>(nest)) {
    const structured::Access& access = fuse::load_at(nest, load).access;
    if (contains(kernel.scratch, access.buffer)) continue;
    if (walks_columns && placement.chunk_elements > kMostRowsOfStrip) {
      const Symbol down = Symbol::axis(fuse::members(fuse::reduced_axes(nest)).back());
      distances[access.buffer] = coefficient(offset(access), down).value_or(0) * kRowsAhead;
      continue;
    }
    if (fuse::axes_of(access).count() != nest.axes.size()) continue;
    const int bytes = size_of(nest.body[load].type);
    int earlier_readers = 0;
    for (int earlier = 0; earlier < stage; ++earlier) {
      earlier_readers += fuse::loads_of(kernel.stages[earlier].nest, access.buffer).empty() ? 0 : 1;
    }
    if (earlier_readers == 0 || walks_columns || outer.empty()) {
      distances[access.buffer] = (walks_columns ? kBytesAheadInColumns : kBytesAheadInRow) / bytes;
    } else if (earlier_readers == 1) {
      const Size stride = coefficient(offset(access), Symbol::axis(outer.back())).value_or(0);
      distances[access.buffer] =
          min(stride * block_size(kernels, length(outer) - 1), target.core_cache_bytes / 2 / bytes);
    }
  }
  return distances;
}

}  // namespace tilefold::tile
