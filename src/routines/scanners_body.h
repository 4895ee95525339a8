#pragma once

// The definition of `scanners`, for the set of instructions that the including file asks for.

#include <array>

#include "routines/scanners.h"
#include "routines/totals.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename T, Scan::Kind kKind>
struct Scanner {
  using Running = Total<Widened<T>>;
  static constexpr int kWidth = kLanes<Running>;
  static constexpr Running kIdentity = kKind == Scan::Kind::Sum ? 0 : 1;

  /// Takes an element into each total, and returns the outputs.
  template <int kCount>
  [[gnu::always_inline]] static auto advance(Pack<Running, kCount>& totals,
                                             Pack<Stored<T>, kCount> elements) {
    const auto operand = Convert<T, kCount>::to_totals(elements);
    totals = kKind == Scan::Kind::Sum ? totals + operand : totals * operand;
    return Convert<T, kCount>::to_elements(totals);
  }

  /// Scans lines `kCount` at a time, so that one's addition need not wait for another's. Returns
  /// where too few were left.
  template <int kCount>
  static std::int64_t interleaved(Lines lines, std::int64_t begin, std::int64_t end) {
    const auto* const from = static_cast<const Stored<T>*>(lines.input);
    auto* const to = static_cast<Stored<T>*>(lines.output);
    const std::int64_t step = lines.step(), lag = lines.lag(), last = lines.length * step - lag;
    const auto identity = Pack<Running, kCount>{} + kIdentity;
    const Stored<T> empty = Convert<T, kCount>::to_elements(identity)[0];
    std::int64_t outer = begin / lines.inner, column = begin % lines.inner;
    for (; begin + kCount <= end; begin += kCount) {
      std::array<std::int64_t, kCount> starts;
#pragma GCC unroll 4
      for (int lane = 0; lane < kCount; ++lane) {
        starts[lane] = lines.start(outer, column);
        if (lines.exclusive) write(to + starts[lane], empty);
        if (++column == lines.inner) column = 0, ++outer;
      }
      auto totals = identity;
      for (std::int64_t at = 0; at != last; at += step) {
        Pack<Stored<T>, kCount> elements{};
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i) elements[i] = read<Stored<T>>(from + starts[i] + at);
        elements = advance<kCount>(totals, elements);
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i) write<Stored<T>>(to + (starts[i] + at + lag), elements[i]);
      }
    }
    return begin;
  }

  static void apart(const Lines& lines, std::int64_t begin, std::int64_t end) {
    interleaved<1>(lines, interleaved<kWidth>(lines, begin, end), end);
  }

  static void side_by_side(const Lines& lines, std::int64_t begin, std::int64_t end) {
    const std::int64_t start = lines.start(begin / lines.inner, begin % lines.inner);
    const auto* const from = static_cast<const Stored<T>*>(lines.input) + start;
    auto* const to = static_cast<Stored<T>*>(lines.output) + start;
    const std::int64_t step = lines.step(), lag = lines.lag(), last = lines.length * step - lag;
    const std::int64_t packs = (end - begin) / kWidth;
    std::array<Pack<Running, kWidth>, kWidestStrip / kWidth> totals;
    for (std::int64_t p = 0; p < packs; ++p) {
      totals[p] = splat(kIdentity);
      if (lines.exclusive) write(to + p * kWidth, Convert<T, kWidth>::to_elements(totals[p]));
    }
    for (std::int64_t at = 0; at != last; at += step) {
#pragma GCC unroll 2
      for (std::int64_t p = 0; p < packs; ++p) {
        const auto elements = read<Pack<Stored<T>, kWidth>>(from + at + p * kWidth);
        write(to + (at + lag) + p * kWidth, advance<kWidth>(totals[p], elements));
      }
    }
    interleaved<1>(lines, begin + packs * kWidth, end);
  }
};

// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this for each namespace.
Scanners scanners(DType type, Scan::Kind kind) {
  return with_element_type(type, [&]<typename T>(T) {
    // Integers wrap, so their sign makes no difference.
    using Plain = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                              std::type_identity<T>>::type;
    using Sum = Scanner<Plain, Scan::Kind::Sum>;
    using Product = Scanner<Plain, Scan::Kind::Product>;
    return kind == Scan::Kind::Sum ? Scanners{Sum::apart, Sum::side_by_side}
                                   : Scanners{Product::apart, Product::side_by_side};
  });
}

TILEFOLD_END_VECTOR_CODE
