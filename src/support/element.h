#pragma once

// Element types as C++ types, for library code that loops over tensors.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "support/error.h"
#include "tilefold/tensor.h"

namespace tilefold {

/// Not `bool`, which may hold only 0 and 1.
struct Boolean {
  std::uint8_t byte;
};
struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

/// These round once, to even.
Float16 to_float16(double value);
BFloat16 to_bfloat16(double value);

/// An element as a number that C++ can compute with.
template <typename T>
T widen(T element) {
  return element;
}

inline std::uint8_t widen(Boolean element) { return element.byte != 0 ? 1 : 0; }

inline float widen(BFloat16 element) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(element.bits) << 16U);
}

inline float widen(Float16 element) {
  const std::uint32_t magnitude = element.bits & 0x7FFFU;
  const std::uint32_t sign = (element.bits & 0x8000U) << 16U;
  const std::uint32_t rebias = (magnitude >= 0x7C00U ? 255U - 31U : 127U - 15U) << 23U;
  const std::uint32_t normal = (magnitude << 13U) + rebias;
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | (magnitude < 0x0400U ? subnormal : normal));
}

/// A number as an element: floats round and integers wrap.
template <typename T, typename Number>
T narrow(Number value) {
  if constexpr (std::is_same_v<T, Boolean>) {
    return Boolean{value != 0};
  } else if constexpr (std::is_same_v<T, Float16>) {
    return to_float16(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return to_bfloat16(value);
  } else {
    return static_cast<T>(value);
  }
}

template <typename T>
using Widened = decltype(widen(T{}));

/// Calls `function` with a value of the C++ type that stands for `type`.
template <typename Function>
decltype(auto) with_element_type(DType type, Function&& function) {
  switch (type) {
    case DType::Bool: return function(Boolean{});
    case DType::Int8: return function(std::int8_t{});
    case DType::Int16: return function(std::int16_t{});
    case DType::Int32: return function(std::int32_t{});
    case DType::Int64: return function(std::int64_t{});
    case DType::UInt8: return function(std::uint8_t{});
    case DType::UInt16: return function(std::uint16_t{});
    case DType::UInt32: return function(std::uint32_t{});
    case DType::UInt64: return function(std::uint64_t{});
    case DType::Float16: return function(Float16{});
    case DType::BFloat16: return function(BFloat16{});
    case DType::Float32: return function(float{});
    case DType::Float64: return function(double{});
  }
  throw InternalError("unknown element type");
}

}  // namespace tilefold
