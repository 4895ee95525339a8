#include "formats/tosa/quantized.h"

#include <array>

#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

constexpr std::array kSigned{DType::Int8, DType::Int16, DType::Int32, DType::Int64};
constexpr std::array kUnsigned{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};

std::optional<Value> given_zero_point(Call& call, int position, std::string_view name, DType type) {
  if (const std::optional<Value> operand = call.optional_operand(position)) {
    if (with_sign(operand->type(), true) != with_sign(type, true)) {
      call.graph().fail("{} must be {}, but is {}", name, tilefold::name(type),
                        tilefold::name(operand->type()));
    }
    return bitcast(as_scalar(*operand, name), type);
  }
  const std::optional<std::int64_t> number = call.optional<std::int64_t>(name);
  if (!number) return std::nullopt;
  const Scalar scalar = Scalar::from_int(type, *number);
  if (is_integer(type) && scalar.as_int() != *number) {
    call.fail_on(name, fmt::format("is {}, which {} cannot hold", *number, tilefold::name(type)));
  }
  return constant(call.graph(), scalar);
}

}  // namespace

IntegerRange integer_range(int bits, bool is_unsigned) {
  const std::int64_t most = INT64_MAX >> std::max(63 - bits + (is_unsigned ? 0 : 1), 0);
  return {is_unsigned ? 0 : -most - 1, most};
}

IntegerRange integer_range(DType type) {
  return integer_range(8 * size_of(type), is_unsigned_integer(type));
}

Value saturate(Value value, IntegerRange range) {
  const auto bound = [&](std::int64_t n) {
    return constant(value.graph(), Scalar::from_int(value.type(), n));
  };
  return clamp(value, bound(range.least), bound(range.most));
}

Value shift_left(Value value, Value count) {
  return graph::elementwise(ScalarOp::ShiftLeft, {value, count});
}

Value shift_right(Value value, Value count) {
  return graph::elementwise(ScalarOp::ShiftRight, {value, count});
}

DType with_sign(DType type, bool is_signed) {
  const int width = position(is_signed ? kUnsigned : kSigned, type);
  return width < 0 ? type : (is_signed ? kSigned : kUnsigned)[width];
}

Value as_unsigned(Value value) { return bitcast(value, with_sign(value.type(), false)); }

Value bit_length(Value value) {
  Value rest = as_unsigned(value);
  const Value zero = like(rest, 0);
  Value dropped = zero;
  for (int bits = 4 * size_of(value.type()); bits > 0; bits /= 2) {
    const Value step = like(rest, bits);
    const Value drop = where(equal(shift_right(rest, step), zero), zero, step);
    rest = shift_right(rest, drop);
    dropped = dropped + drop;
  }
  return bitcast(dropped + rest, value.type());
}

void require_integers(Value value, std::string_view what) {
  if (!is_integer(value.type())) {
    value.graph().fail("{} must hold integers, but is {}", what, name(value.type()));
  }
}

void require_bools(Value value) {
  if (value.type() != DType::Bool) {
    value.graph().fail("the elements must be bool, not {}", name(value.type()));
  }
}

std::optional<Value> zero_point(Call& call, int position, std::string_view name, DType type) {
  const std::optional<Value> given = given_zero_point(call, position, name, type);
  if (!given) return std::nullopt;
  const bool is_free = is_integer(type) && size_of(type) == 1;
  const std::optional<Tensor> known = is_free ? known_contents(*given) : constant_contents(*given);
  if (!known) return given;
  const double number = Scalar::read(type, known->data(), 0).as_double();
  if (number == 0) return std::nullopt;
  if (!is_free && (type != DType::UInt16 || number != 32768)) {
    call.graph().fail("{} must be 0{} for {} elements, but is {}", name,
                      type == DType::UInt16 ? " or 32768" : "", tilefold::name(type), number);
  }
  return given;
}

Value centered(Value value, std::optional<Value> zero_point, DType type) {
  return zero_point ? cast(value, type) - cast(*zero_point, type) : cast(value, type);
}

Value uncentered(Value value, std::optional<Value> zero_point, IntegerRange range, DType type) {
  if (zero_point) value = value + cast(*zero_point, value.type());
  const IntegerRange all = integer_range(value.type());
  if (range.least > all.least || range.most < all.most) {
    value = saturate(value, {std::max(range.least, all.least), std::min(range.most, all.most)});
  }
  return cast(value, type);
}

Value apply_scale(Value value, Value multiplier, Value shift, bool double_round) {
  const Value count = cast(shift, DType::Int64);
  const Value zero = like(count, 0), one = like(count, 1);
  Value half = shift_left(one, count - one);
  if (double_round) {
    const Value nudge = where(less(like(count, 31), count), like(count, 1 << 30), zero);
    half = where(less(value, like(value, 0)), half - nudge, half + nudge);
  }
  const Value product = cast(value, DType::Int64) * cast(multiplier, DType::Int64);
  return cast(shift_right(product + half, count), DType::Int32);
}

Value scale_by_reciprocal(Value value, Value count) {
  const Value bits = bit_length(count - like(count, 1));
  const Value multiplier = shift_left(like(count, (1 << 30) + 1), bits) / count;
  return apply_scale(value, multiplier, bits + like(count, 30), false);
}

}  // namespace tilefold::tosa
