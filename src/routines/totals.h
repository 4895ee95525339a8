#pragma once

// Elements to running totals and back, several at a time: what `widen` and `narrow` do for one.

#include <type_traits>

#include "routines/implementation.h"
#include "routines/vectors.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename T, int kCount>
using Pack [[gnu::vector_size(kCount * sizeof(T))]] = T;

/// The number type that holds the bits of an element.
template <typename T>
using Stored = std::conditional_t<std::is_arithmetic_v<T>, T,
                                  std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>>;

template <typename T, int kCount>
struct Convert {
  using Elements = Pack<Stored<T>, kCount>;
  using Totals = Pack<Total<Widened<T>>, kCount>;
  using Floats = Pack<float, kCount>;
  using Words = Pack<std::int32_t, kCount>;

  static Totals to_totals(Elements elements) {
    if constexpr (std::is_arithmetic_v<T>) {
      return __builtin_convertvector(elements, Totals);
    } else if constexpr (std::is_same_v<T, Boolean>) {
      return __builtin_convertvector(elements != 0, Totals) & 1;
    } else {
      Words bits = __builtin_convertvector(elements, Words) << 16;
      if constexpr (std::is_same_v<T, Float16>) {
        const Words magnitude = (bits & 0x7FFF'0000) >> 3;
        const auto finite = reinterpret_cast<Words>(reinterpret_cast<Floats>(magnitude) * 0x1p112F);
        bits = finite | ((magnitude >= 0x7C00 << 13) & 0x7F80'0000) | (bits & INT32_MIN);
      }
      return __builtin_convertvector(reinterpret_cast<Floats>(bits), Totals);
    }
  }

  static Elements to_elements(Totals totals) {
    if constexpr (std::is_arithmetic_v<T>) {
      return __builtin_convertvector(totals, Elements);
    } else if constexpr (std::is_same_v<T, Boolean>) {
      return __builtin_convertvector(totals != 0, Elements) & 1;
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return __builtin_convertvector(rounded(totals, 0x1p-7, 0x1p-126) >> 16, Elements);
    } else {
      const Words bits = rounded(totals, 0x1p-10, 0x1p-14), magnitude = bits & INT32_MAX;
      const Words finite =
          reinterpret_cast<Words>(reinterpret_cast<Floats>(magnitude) * 0x1p-112F) >> 13;
      const Words half = lesser(finite, Words{} + 0x7C00) | ((magnitude > 0x7F80'0000) & 0x0200);
      return __builtin_convertvector(half | ((bits >> 16) & 0x8000), Elements);
    }
  }

  /// The float32 bits of `totals`, rounded once to a type with this epsilon and least normal value.
  static Words rounded(Totals totals, double epsilon, double least) {
    using Bits = Pack<std::int64_t, kCount>;
    const auto bits = reinterpret_cast<Bits>(totals);
    const auto binade = reinterpret_cast<Totals>(bits & 0x7FF0'0000'0000'0000);
    const Totals rounder =
        lesser(greater(binade, Totals{} + least), Totals{} + 0x1p128) * (epsilon * 0x1.8p52);
    const Bits result = reinterpret_cast<Bits>(totals + rounder - rounder) | (bits & INT64_MIN);
    return reinterpret_cast<Words>(
        __builtin_convertvector(reinterpret_cast<Totals>(result), Floats));
  }
};

TILEFOLD_END_VECTOR_CODE
