#pragma once

#include <cstdint>

#include "support/error.h"

namespace tilefold {

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size does not fit in 64 bits: {} + {}", a, b);
  return sum;
}

inline std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size does not fit in 64 bits: {} * {}", a, b);
  return product;
}

/// Division by 0 gives 0.
inline std::int64_t floored_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// For `a` at least 0 and `b` above 0.
inline std::int64_t ceiling_quotient(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

inline std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return checked_add(value, multiple - 1) / multiple * multiple;
}

}  // namespace tilefold
