#include <algorithm>
#include <array>
#include <functional>

#include "routines/implementation.h"
#include "support/element.h"

namespace tilefold::routines {
namespace {

/// How many neighbouring columns advance together, so that a strided scan uses whole cache lines.
constexpr std::int64_t kStripWidth = 256;

/// Some neighbouring columns, and the order in which their elements are visited.
struct Strip {
  std::int64_t first, step, length, width;
};

template <typename T, typename Combine>
void scan_strip(const Tensor& input, const Tensor& output, Strip strip, bool exclusive) {
  using Running = Total<Widened<T>>;
  const Running identity = std::is_same_v<Combine, std::plus<>> ? 0 : 1;
  const T* const from = input.data<T>() + strip.first;
  T* const to = output.data<T>() + strip.first;
  const auto advance = [&](Running before, std::int64_t at) {
    const Running after = Combine{}(before, static_cast<Running>(widen(from[at])));
    to[at] = narrow<T>(exclusive ? before : after);
    return after;
  };

  if (strip.width == 1) {  // the total stays in a register
    Running total = identity;
    for (std::int64_t i = 0; i < strip.length; ++i) total = advance(total, i * strip.step);
    return;
  }
  std::array<Running, kStripWidth> totals;
  std::fill_n(totals.begin(), strip.width, identity);
  for (std::int64_t i = 0; i < strip.length; ++i) {
    for (std::int64_t column = 0; column < strip.width; ++column) {
      totals[column] = advance(totals[column], i * strip.step + column);
    }
  }
}

}  // namespace

void scan(const Scan& options, const Tensor& input, const Tensor& output, int threads) {
  const auto scan_one = with_element_type(input.type(), [&]<typename T>(T) {
    return options.kind == Scan::Kind::Sum ? &scan_strip<T, std::plus<>>
                                           : &scan_strip<T, std::multiplies<>>;
  });
  const AroundAxis around = around_axis(input, options.axis);
  const std::int64_t strips = (around.inner + kStripWidth - 1) / kStripWidth;
  const auto scan_strips = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t column = i % strips * kStripWidth;
      const std::int64_t row =
          i / strips * around.length + (options.reverse ? around.length - 1 : 0);
      const Strip strip{.first = row * around.inner + column,
                        .step = options.reverse ? -around.inner : around.inner,
                        .length = around.length,
                        .width = std::min(kStripWidth, around.inner - column)};
      scan_one(input, output, strip, options.exclusive);
    }
  };
  for_ranges(around.outer * strips, around.length * std::min(around.inner, kStripWidth), threads,
             scan_strips);
}

}  // namespace tilefold::routines
