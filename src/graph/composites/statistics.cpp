#include "graph/composites/statistics.h"

#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::graph {
namespace {

Value peak(Value value, const Axes& axes) {
  return reduce(value, {Reducer::Kind::Max}, axes, true);
}

Size count_over(Value value, const Axes& axes) {
  return product(mapped(axes, [&](int axis) { return value.size(axis); }));
}

/// `log(sum(exp(shifted)))`, where the greatest of `shifted` is 0. The small terms are summed
/// apart, or they would be lost beside that one's 1.
Value log_denominator(Value shifted, const Axes& axes) {
  return elementwise(ScalarOp::Log1p,
                     {reduce(exp(shifted), {Reducer::Kind::SumApart}, axes, true)});
}

bool applies(Value value, ScalarOp op) {
  const auto* elementwise = value.made_by<op::Elementwise>();
  return elementwise != nullptr && elementwise->op == op;
}

/// Whether `total` is a sum of `exp(x - max(x))` over the axes of that maximum.
bool is_softmax_denominator(Value total) {
  const auto* reduction = total.made_by<op::Reduce>();
  if (reduction == nullptr || reduction->reducer.kind != Reducer::Kind::Sum) return false;
  if (!applies(total.operand(0), ScalarOp::Exp)) return false;
  const Value shifted = total.operand(0).operand(0);
  return applies(shifted, ScalarOp::Sub) && shifted.operand(0).rank() == shifted.rank() &&
         shifted.operand(1) == peak(shifted.operand(0), reduction->axes);
}

}  // namespace

Value sum(Value value, const Axes& axes, bool keepdims) {
  return reduce(value, {Reducer::Kind::Sum}, axes, keepdims);
}

Value mean(Value value, const Axes& axes, bool keepdims) {
  // The mean of narrow integers fits their type even where their sum does not.
  const bool is_small = is_integer(value.type()) && size_of(value.type()) < 8;
  const Value x = is_small ? cast(value, DType::Int64) : widen(value);
  const Value count = size_value(x.graph(), count_over(x, axes), x.type());
  return narrow(sum(x, axes, keepdims) / count, value.type());
}

Value sum_of_squares(Value value, const Axes& axes, bool keepdims) {
  const Value x = widen(value);
  return narrow(sum(x * x, axes, keepdims), value.type());
}

Value l1_norm(Value value, const Axes& axes, bool keepdims) {
  return sum(abs(value), axes, keepdims);
}

Value l2_norm(Value value, const Axes& axes, bool keepdims) {
  return narrow(sqrt(sum_of_squares(to_real(value), axes, keepdims)), value.type());
}

Value lp_norm(Value value, double p, const Axes& axes, bool keepdims) {
  if (p == 1) return l1_norm(value, axes, keepdims);
  if (p == 2) return l2_norm(value, axes, keepdims);
  const Value x = to_real(value);
  return narrow(power(sum(power(abs(x), like(x, p)), axes, keepdims), like(x, 1 / p)),
                value.type());
}

Value log_sum(Value value, const Axes& axes, bool keepdims) {
  return narrow(log(sum(to_real(value), axes, keepdims)), value.type());
}

Value log_sum_exp(Value value, const Axes& axes, bool keepdims) {
  const Value x = to_real(value);
  const Value top = peak(x, axes);
  // An infinite maximum is the answer, and subtracting it from itself has given NaN.
  const Value result = where(is_finite(top), log(sum(exp(x - top), axes, true)) + top, top);
  return narrow(keepdims ? result : squeeze(result, axes), value.type());
}

Value precise_log(Value value) {
  const Value total = value.made_by<op::Reshape>() != nullptr ? value.operand(0) : value;
  if (!is_softmax_denominator(total)) return log(value);
  const Axes& axes = total.made_by<op::Reduce>()->axes;
  const Value result = log_denominator(widen(total.operand(0).operand(0)), axes);
  return reshape(narrow(result, value.type()), value.shape());
}

Value softmax(Value value, const Axes& axes) {
  const Value x = widen_float(value);
  const Value weights = exp(x - peak(x, axes));
  return narrow(weights * reciprocal(sum(weights, axes, true)), value.type());
}

Value log_softmax(Value value, const Axes& axes) {
  const Value x = widen_float(value);
  const Value shifted = x - peak(x, axes);
  return narrow(shifted - log_denominator(shifted, axes), value.type());
}

Value hardmax(Value value, const Axes& axes) {
  Graph& graph = value.graph();
  // An empty axis has no maximum, but then nothing is to be marked either.
  const Size count = count_over(value, axes);
  Value candidates = value;
  if (!graph.facts().guess(Relation::AtMost, 1, count)) {
    Shape after(value.rank());
    for (const int axis : axes) after[axis] = max(1 - value.size(axis), 0);
    candidates = pad(value, Shape(value.rank()), after, like(value, 0));
  }
  const Value winner = arg_reduce(candidates, {Reducer::Kind::ArgMax}, axes, true, DType::Int64);
  Shape reduced(value.rank(), 1);
  for (const int axis : axes) reduced[axis] = value.size(axis);
  return cast(equal(reshape(iota(graph, count), reduced), winner), value.type());
}

Moments moments(Value value, const Axes& axes) {
  const Value x = widen_float(value);
  const Value middle = mean(x, axes, true);
  const Value deviations = x - middle;
  return {middle, deviations, mean(deviations * deviations, axes, true)};
}

Value inverse_deviation(Value variance, double epsilon) {
  return reciprocal(sqrt(variance + like(variance, epsilon)));
}

Value standardize(Value value, const Axes& axes, double epsilon) {
  const Moments found = moments(value, axes);
  return found.deviations * inverse_deviation(found.variance, epsilon);
}

Value standardize_groups(Value value, const Size& groups, double epsilon) {
  require_rank_at_least(value, 2, "the input");
  const Size members =
      divide_exactly(value.graph(), value.size(1), groups, "the groups must divide the channels");
  const Value grouped = reshape(
      value, joined({value.size(0), groups, members}, sizes_between(value, 2, value.rank())));
  return reshape(standardize(grouped, axis_range(2, grouped.rank()), epsilon), value.shape());
}

Value rms_normalize(Value value, const Axes& axes, double epsilon) {
  const Value x = widen_float(value);
  return x * inverse_deviation(mean(x * x, axes, true), epsilon);
}

Value lp_normalize(Value value, double p, const Axes& axes) {
  const Value x = widen_float(value);
  const Value zero = like(x, 0), one = like(x, 1);
  // Scaled by the largest magnitude, the powers neither overflow nor all vanish.
  const Value top = peak(abs(x), axes);
  const Value scaled = x / where(equal(top, zero), one, where(is_finite(top), top, one));
  const Value norm = lp_norm(scaled, p, axes, true);
  return narrow(scaled / where(equal(norm, zero), one, norm), value.type());
}

}  // namespace tilefold::graph
