#include "support/element.h"

#include <algorithm>
#include <cmath>

namespace tilefold {
namespace {

/// The bits of the nearest number in a 16-bit IEEE format with this many fraction bits.
std::uint16_t round_to_16_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | (1 << (fraction_bits - 1));

  const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
  const int exponent = static_cast<int>(bits >> 52U) - 1023;
  if (exponent > bias) return sign | infinity;
  const int kept_exponent = std::max(exponent, 1 - bias);
  const int dropped = 52 - fraction_bits + kept_exponent - exponent;
  if (dropped > 53) return sign;

  const std::uint64_t significand = (bits & ((1ULL << 52U) - 1)) | (1ULL << 52U);
  const std::uint64_t odd = (significand >> dropped) & 1U;
  const auto rounded =
      static_cast<int>((significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped);
  // The leading bit adds one to the exponent field, and so does a carry out of the fraction.
  return sign | (((kept_exponent + bias - 1) << fraction_bits) + rounded);
}

}  // namespace

Float16 to_float16(double value) { return {round_to_16_bits(value, 10)}; }
BFloat16 to_bfloat16(double value) { return {round_to_16_bits(value, 7)}; }

}  // namespace tilefold
