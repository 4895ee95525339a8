#pragma once

// What TOSA's integer and quantised ops share.

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/tosa/call.h"

namespace tilefold::tosa {

/// The values of an integer type that may be narrower than its storage, as i4 and i48 are.
struct IntegerRange {
  std::int64_t least, most;
};
IntegerRange integer_range(int bits, bool is_unsigned);
IntegerRange integer_range(DType type);

Value saturate(Value value, IntegerRange range);
Value shift_left(Value value, Value count);
Value shift_right(Value value, Value count);
/// The same bits as an integer with or without a sign.
DType with_sign(DType type, bool is_signed);
Value as_unsigned(Value value);
/// How many bits it takes to write each element, taken as unsigned.
Value bit_length(Value value);
void require_integers(Value value, std::string_view what);
void require_bools(Value value);

/// A zero point for elements of `type`, of rank 0, or none if it is known to be 0. It is operand
/// `position`, or in older versions the attribute `name`.
std::optional<Value> zero_point(Call& call, int position, std::string_view name, DType type);
/// `value` in the wider `type`, less its zero point.
Value centered(Value value, std::optional<Value> zero_point, DType type);
/// The inverse of `centered`, which saturates to `range`.
Value uncentered(Value value, std::optional<Value> zero_point, IntegerRange range, DType type);

/// `value * multiplier / 2^shift` as int32, with halves rounded up. With `double_round`, a shift by
/// more than 31 rounds as if by 31 first.
Value apply_scale(Value value, Value multiplier, Value shift, bool double_round);
/// `apply_scale` by the fixed-point reciprocal of a positive int64 `count`.
Value scale_by_reciprocal(Value value, Value count);

}  // namespace tilefold::tosa
