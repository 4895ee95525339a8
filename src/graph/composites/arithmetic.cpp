#include "graph/composites/arithmetic.h"

#include <limits>

namespace tilefold::graph {
namespace {

Value power_in(DType type, Value base, Value exponent) {
  return narrow(elementwise(ScalarOp::Pow, {cast(base, type), cast(exponent, type)}), base.type());
}

bool is_exact_in(DType type, Value value) {
  const std::optional<Tensor> known = known_contents(value);
  if (!known || known->count() != 1) return false;
  const Scalar element = Scalar::read(known->type(), known->data(), 0);
  return element.cast(type).cast(element.type) == element;
}

}  // namespace

Value widen(Value value) { return cast(value, compute_type(value.type())); }

Value widen_float(Value value) {
  if (!is_float(value.type())) {
    value.graph().fail("expected a float tensor, but got {}", name(value.type()));
  }
  return widen(value);
}

Value to_real(Value value) {
  return is_integer(value.type()) ? cast(value, DType::Float64) : widen_float(value);
}

Value size_value(Graph& graph, const Size& size, DType type) {
  return cast(from_sizes(graph, DType::Int64, {}, {size}), type);
}

Value less(Value a, Value b) { return elementwise(ScalarOp::Less, {a, b}); }
Value less_equal(Value a, Value b) { return elementwise(ScalarOp::LessEqual, {a, b}); }
Value equal(Value a, Value b) { return elementwise(ScalarOp::Equal, {a, b}); }
Value minimum(Value a, Value b) { return elementwise(ScalarOp::Min, {a, b}); }
Value maximum(Value a, Value b) { return elementwise(ScalarOp::Max, {a, b}); }
Value clamp(Value value, Value low, Value high) { return minimum(maximum(value, low), high); }
Value abs(Value value) { return elementwise(ScalarOp::Abs, {value}); }
Value exp(Value value) { return elementwise(ScalarOp::Exp, {value}); }
Value log(Value value) { return elementwise(ScalarOp::Log, {value}); }
Value sqrt(Value value) { return elementwise(ScalarOp::Sqrt, {value}); }
Value reciprocal(Value value) { return like(value, 1) / value; }

Value sign(Value value) {
  const Value zero = like(value, 0);
  return where(less(zero, value), like(value, 1), where(less(value, zero), like(value, -1), value));
}

Value is_nan(Value value) { return elementwise(ScalarOp::NotEqual, {value, value}); }

Value is_finite(Value value) {
  return less(abs(value), like(value, std::numeric_limits<double>::infinity()));
}

Value power(Value base, Value exponent) {
  if (exponent.type() == base.type()) return power_in(base.type(), base, exponent);
  if (is_float(base.type())) {
    const DType type = compute_type(base.type());
    const bool fits =
        compute_type(exponent.type()) == DType::Float32 || is_exact_in(type, exponent);
    return power_in(fits ? type : DType::Float64, base, exponent);
  }
  if (is_unsigned_integer(exponent.type())) return power_in(DType::UInt64, base, exponent);
  const Value whole_power = power_in(DType::Int64, base, exponent);
  if (!is_float(exponent.type())) return whole_power;
  // A whole exponent keeps the base out of floats, which cannot hold every 64-bit integer.
  const Value is_whole = equal(cast(cast(exponent, DType::Int64), exponent.type()), exponent);
  return where(is_whole, whole_power, power_in(DType::Float64, base, exponent));
}

Value floor_divide(Value value, Value divisor) {
  const Value rounded_up = less(elementwise(ScalarOp::Rem, {value, divisor}), like(value, 0));
  return value / divisor - cast(rounded_up, value.type());
}

}  // namespace tilefold::graph
