#include <algorithm>

#include "routines/implementation.h"
#include "routines/scanners.h"

namespace tilefold::routines {
namespace {

/// Strips are cut at multiples of this, to keep vectors whole.
constexpr std::int64_t kStripStep = 32;
constexpr std::int64_t kLinesTogether = 4, kNarrowestStrip = 8;

}  // namespace

void scan(const Scan& options, const Tensor& input, const Tensor& output, int threads) {
  const AroundAxis around = around_axis(input, options.axis);
  const Lines lines{input.data(), output.data(),     around.length,
                    around.inner, options.exclusive, options.reverse};
  const Scanners scanners = TILEFOLD_FOR_THIS_PROCESSOR(scanners(input.type(), options.kind));

  if (around.inner < kNarrowestStrip) {
    const std::int64_t count = around.outer * around.inner;
    const std::int64_t group = around.inner == 1 && count <= threads ? 1 : kLinesTogether;
    return for_ranges(divide_up(count, group), around.length * group, threads,
                      [&](std::int64_t begin, std::int64_t end) {
                        scanners.apart(lines, begin * group, std::min(count, end * group));
                      });
  }
  // Strips are never made narrow for the sake of threads: the prefetchers of threads that write
  // to one page take each other's cache lines, and two are then slower than one.
  const std::int64_t wanted = divide_up(around.inner, kWidestStrip);
  const std::int64_t width =
      std::min(around.inner, divide_up(around.inner, wanted * kStripStep) * kStripStep);
  const std::int64_t strips = divide_up(around.inner, width);
  for_ranges(around.outer * strips, around.length * width, threads,
             [&](std::int64_t begin, std::int64_t end) {
               for (std::int64_t i = begin; i < end; ++i) {
                 const std::int64_t column = i % strips * width,
                                    first = i / strips * around.inner + column;
                 scanners.side_by_side(lines, first,
                                       first + std::min(width, around.inner - column));
               }
             });
}

}  // namespace tilefold::routines
