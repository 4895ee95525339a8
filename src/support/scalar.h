#pragma once

#include <cstdint>
#include <string>

#include "tilefold/tensor.h"

namespace tilefold {

bool is_float(DType type);
bool is_half(DType type);  ///< float16 or bfloat16
bool is_signed_integer(DType type);
bool is_unsigned_integer(DType type);
bool is_integer(DType type);  ///< not bool

/// The type that arithmetic on `type` is done in: float32 for the half types, else itself.
DType compute_type(DType type);

/// One element of any type.
struct Scalar {
  DType type = DType::Bool;
  std::uint64_t bits = 0;  ///< as in memory, zero-extended; a bool is 0 or 1

  /// Rounds to a float type; truncates and saturates to an integer type, where NaN gives 0.
  static Scalar from_double(DType type, double value);
  /// Rounds to a float type; wraps to an integer type.
  static Scalar from_int(DType type, std::int64_t value);
  /// The least and greatest values, which for floats are the infinities.
  static Scalar lowest(DType type);
  static Scalar highest(DType type);
  /// Element `index` of an array, which need not be aligned.
  static Scalar read(DType type, const void* array, std::int64_t index);

  void write(void* array, std::int64_t index) const;
  double as_double() const;
  /// An integer's or bool's value; a uint64 wraps.
  std::int64_t as_int() const;
  /// The conversion that the Cast op performs.
  Scalar cast(DType to) const;

  bool operator==(const Scalar&) const = default;
};

std::string to_string(Scalar scalar);

}  // namespace tilefold
