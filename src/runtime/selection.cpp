#include "runtime/selection.h"

#include <algorithm>

namespace tilefold::runtime {
namespace {

/// Where a piece of a row is: among the elements, among the results, and in its row.
struct Piece {
  std::int64_t elements = 0, results = 0, begin = 0;
};

// The sum is of integers, since a block's scratch may start outside any object.
void* advanced(void* buffer, std::int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(buffer) + bytes);
}

void offer_all(const BoundPass& pass, void* const* buffers, const std::int64_t* sizes,
               const std::int64_t* ranges, std::size_t axis, Piece piece) {
  if (2 * axis == pass.ranges.size()) {
    pass.offer(advanced(buffers[0], piece.elements * pass.element_bytes), piece.begin,
               std::min(piece.begin + sizes[2], sizes[1]), sizes[0],
               advanced(buffers[1], piece.results * pass.element_bytes),
               static_cast<std::int64_t*>(buffers[2]) + piece.results);
    return;
  }
  const std::int64_t* step = &sizes[3 * (axis + 1)];
  for (std::int64_t at = ranges[2 * axis]; at < ranges[2 * axis + 1]; ++at) {
    offer_all(
        pass, buffers, sizes, ranges, axis + 1,
        {piece.elements + at * step[0], piece.results + at * step[1], piece.begin + at * step[2]});
  }
}

}  // namespace

void run_selection(const BoundPass& pass, void* const* buffers, const std::int64_t* sizes,
                   const std::int64_t* ranges) {
  if (sizes[0] > 0) offer_all(pass, buffers, sizes, ranges, 0, {});
}

}  // namespace tilefold::runtime
