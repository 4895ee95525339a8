#include "support/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/element.h"

namespace tilefold {
namespace {

static_assert(std::endian::native == std::endian::little, "a Scalar's low bytes are its element");

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Ones in all the bits that an element has.
std::uint64_t all_bits(DType type) { return ~0ULL >> (64 - 8 * size_of(type)); }

template <typename T>
Scalar pack(DType type, T element) {
  Scalar scalar{type};
  std::memcpy(&scalar.bits, &element, sizeof element);
  return scalar;
}

template <typename T>
T unpack(Scalar scalar) {
  T element;
  std::memcpy(&element, &scalar.bits, sizeof element);
  return element;
}

Scalar integer_to_float(DType type, std::uint64_t magnitude, bool negative) {
  if (type != DType::Float64) {
    // Bits that a double cannot hold become one sticky bit, so that only the last rounding counts.
    const int excess = std::max(0, 64 - std::countl_zero(magnitude) - 53);
    const std::uint64_t lost = magnitude & ((1ULL << excess) - 1);
    if (lost != 0) magnitude = (magnitude - lost) | (1ULL << excess);
  }
  const auto value = static_cast<double>(magnitude);
  return Scalar::from_double(type, negative ? -value : value);
}

Scalar float_to_integer(DType type, double value) {
  if (std::isnan(value)) return {type, 0};
  if (value <= Scalar::lowest(type).as_double()) return Scalar::lowest(type);
  if (value >= Scalar::highest(type).as_double()) return Scalar::highest(type);
  if (value < 0) return Scalar::from_int(type, static_cast<std::int64_t>(value));
  return {type, static_cast<std::uint64_t>(value)};
}

}  // namespace

bool is_float(DType type) { return type >= DType::Float16; }
bool is_half(DType type) { return type == DType::Float16 || type == DType::BFloat16; }
bool is_signed_integer(DType type) { return type >= DType::Int8 && type <= DType::Int64; }
bool is_unsigned_integer(DType type) { return type >= DType::UInt8 && type <= DType::UInt64; }
bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

DType compute_type(DType type) { return is_half(type) ? DType::Float32 : type; }

Scalar Scalar::from_double(DType type, double value) {
  switch (type) {
    case DType::Bool: return {type, value != 0};
    case DType::Float16: return pack(type, to_float16(value));
    case DType::BFloat16: return pack(type, to_bfloat16(value));
    case DType::Float32: return pack(type, static_cast<float>(value));
    case DType::Float64: return pack(type, value);
    default: return float_to_integer(type, value);
  }
}

Scalar Scalar::from_int(DType type, std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  if (type == DType::Bool) return {type, value != 0};
  if (is_float(type)) return integer_to_float(type, value < 0 ? -bits : bits, value < 0);
  return {type, bits & all_bits(type)};
}

Scalar Scalar::lowest(DType type) {
  if (is_float(type)) return from_double(type, -kInfinity);
  return {type, is_signed_integer(type) ? all_bits(type) / 2 + 1 : 0};
}

Scalar Scalar::highest(DType type) {
  if (is_float(type)) return from_double(type, kInfinity);
  if (type == DType::Bool) return {type, 1};
  return {type, is_signed_integer(type) ? all_bits(type) / 2 : all_bits(type)};
}

Scalar Scalar::read(DType type, const void* array, std::int64_t index) {
  Scalar scalar = with_element_type(type, [&](auto element) {
    std::memcpy(&element, static_cast<const char*>(array) + index * sizeof element, sizeof element);
    return pack(type, element);
  });
  if (type == DType::Bool) scalar.bits = scalar.bits != 0;
  return scalar;
}

void Scalar::write(void* array, std::int64_t index) const {
  with_element_type(type, [&](auto element) {
    std::memcpy(static_cast<char*>(array) + index * sizeof element, &bits, sizeof element);
  });
}

double Scalar::as_double() const {
  return with_element_type(
      type, [&]<typename T>(T) { return static_cast<double>(widen(unpack<T>(*this))); });
}

std::int64_t Scalar::as_int() const {
  switch (type) {
    case DType::Int8: return unpack<std::int8_t>(*this);
    case DType::Int16: return unpack<std::int16_t>(*this);
    case DType::Int32: return unpack<std::int32_t>(*this);
    default: return static_cast<std::int64_t>(bits);
  }
}

Scalar Scalar::cast(DType to) const {
  if (to == type) return *this;
  if (is_float(type)) return from_double(to, as_double());
  if (type == DType::UInt64 && is_float(to)) return integer_to_float(to, bits, false);
  return from_int(to, as_int());
}

std::string to_string(Scalar scalar) {
  if (scalar.type == DType::Bool) return scalar.bits != 0 ? "true" : "false";
  return with_element_type(
      scalar.type, [&]<typename T>(T) { return fmt::format("{}", widen(unpack<T>(scalar))); });
}

}  // namespace tilefold
