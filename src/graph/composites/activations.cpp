#include "graph/composites/activations.h"

#include <cmath>
#include <numbers>

#include "graph/composites/arithmetic.h"

namespace tilefold::graph {
namespace {

Value scaled(Value value, double factor) {
  return factor == 1 ? value : value * like(value, factor);
}

}  // namespace

Value relu(Value value) { return maximum(value, like(value, 0)); }

Value leaky_relu(Value value, Value slope) {
  return where(less(value, like(value, 0)), value * slope, value);
}

Value thresholded_relu(Value value, double threshold) {
  const Value x = widen_float(value);
  return where(less(like(x, threshold), x), value, like(value, 0));
}

Value shrink(Value value, double threshold, double bias) {
  const Value real = to_real(value);
  const bool exact = is_integer(value.type()) && bias >= 0 && bias == std::trunc(bias);
  const Value x = exact ? value : real;
  const Value above = where(less(like(real, threshold), real), x - like(x, bias), like(x, 0));
  return narrow(where(less(real, like(real, -threshold)), x + like(x, bias), above), value.type());
}

Value elu(Value value, double alpha, double scale, double width) {
  const Value x = widen_float(value);
  const Value below = scaled(elementwise(ScalarOp::Expm1, {scaled(x, 1 / width)}), alpha);
  return narrow(scaled(where(less(x, like(x, 0)), below, x), scale), value.type());
}

Value sigmoid(Value value) {
  const Value x = widen_float(value);
  return narrow(reciprocal(like(x, 1) + exp(-x)), value.type());
}

Value swish(Value value, double alpha) {
  const Value x = widen_float(value);
  return narrow(x * sigmoid(scaled(x, alpha)), value.type());
}

Value hard_sigmoid(Value value, double slope, double offset) {
  const Value x = widen_float(value);
  return narrow(clamp(scaled(x, slope) + like(x, offset), like(x, 0), like(x, 1)), value.type());
}

Value hard_swish(Value value) {
  const Value x = widen_float(value);
  return narrow(x * hard_sigmoid(x, 1.0 / 6, 0.5), value.type());
}

Value softplus(Value value) {
  // Unlike log(1 + exp(x)), this neither overflows nor loses small results.
  const Value x = widen_float(value);
  return narrow(relu(x) + elementwise(ScalarOp::Log1p, {exp(-abs(x))}), value.type());
}

Value softsign(Value value) {
  const Value x = widen_float(value);
  return narrow(x / (like(x, 1) + abs(x)), value.type());
}

Value mish(Value value) {
  const Value x = widen_float(value);
  return narrow(x * elementwise(ScalarOp::Tanh, {softplus(x)}), value.type());
}

Value gelu(Value value) {
  const Value x = widen_float(value);
  const Value erf = elementwise(ScalarOp::Erf, {scaled(x, 1 / std::numbers::sqrt2)});
  return narrow(scaled(x, 0.5) * (like(x, 1) + erf), value.type());
}

Value gelu_tanh(Value value) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
  const Value x = widen_float(value);
  const Value cubic = x + scaled(x * x * x, 0.044715);
  return narrow(x * sigmoid(scaled(cubic, 2 * std::sqrt(2 / std::numbers::pi))), value.type());
}

}  // namespace tilefold::graph
