#include <array>

#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"
#include "graph/building.h"
#include "graph/composites/activations.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

using enum ScalarOp;

template <ScalarOp kOp>
Value plain(Call& call) {
  return graph::elementwise(
      kOp, mapped(graph::axis_range(0, info(kOp).arity), [&](int k) { return call.operand(k); }));
}

template <ScalarOp kOp>
Value swapped(Call& call) {
  return graph::elementwise(kOp, {call.operand(1), call.operand(0)});
}

template <ScalarOp kOp>
Value logical(Call& call) {
  require_bools(call.operand(0));
  return plain<kOp>(call);
}

template <ScalarOp kPropagating, ScalarOp kIgnoring>
Value extreme(Call& call, Value a, Value b) {
  const bool ignores = call.nan_mode(a) == graph::NanMode::Ignore;
  return graph::elementwise(ignores ? kIgnoring : kPropagating, {a, b});
}

template <ScalarOp kPropagating, ScalarOp kIgnoring>
Value import_extreme(Call& call) {
  return extreme<kPropagating, kIgnoring>(call, call.operand(0), call.operand(1));
}

/// `side` is "min" or "max". Older versions give both a float and a 64-bit bound, whatever the
/// type.
Scalar clamp_bound(Call& call, std::string_view side, DType type) {
  const auto named = [&](std::string_view suffix) { return fmt::format("{}_{}", side, suffix); };
  const bool is_old = call.find(named("val")) == nullptr &&
                      call.find(named(is_float(type) ? "fp" : "int")) != nullptr;
  if (is_old) call.find(named(is_float(type) ? "int" : "fp"));
  if (is_float(type)) return Scalar::from_double(type, call.real(named(is_old ? "fp" : "val")));

  const auto bound = call.required<std::int64_t>(named(is_old ? "int" : "val"));
  const IntegerRange range = integer_range(type);
  if (is_old) return Scalar::from_int(type, std::clamp(bound, range.least, range.most));
  // The bound of an unsigned type may be written as a signless one.
  if (bound < integer_range(with_sign(type, true)).least || bound > range.most) {
    call.fail_on(named("val"), fmt::format("is {}, which {} cannot hold", bound, name(type)));
  }
  return Scalar::from_int(type, bound);
}

Value import_clamp(Call& call) {
  const Value x = call.operand(0);
  require_numbers(x);
  const std::array bounds{clamp_bound(call, "min", x.type()), clamp_bound(call, "max", x.type())};
  const auto [low, high] = bounds;
  if (evaluate(LessEqual, DType::Bool, bounds).bits == 0) {
    call.graph().fail("the bounds must be in order, but are {} and {}", to_string(low),
                      to_string(high));
  }
  const Value raised = extreme<Max, MaxNumber>(call, x, constant(call.graph(), low));
  return high == Scalar::highest(x.type()) ? raised : minimum(raised, constant(call.graph(), high));
}

/// None if it is known to be 0, as it must be for floats.
std::optional<Value> product_shift(Call& call, DType type) {
  const std::optional<Value> operand = call.optional_operand(2);
  const Value shift =
      operand ? as_scalar(*operand, "the shift")
              : graph::size_value(call.graph(), call.optional<std::int64_t>("shift").value_or(0));
  require_integers(shift, "the shift");
  if (type == DType::Int32 && !known_contents(shift)) return shift;
  const std::int64_t count = integer_contents(shift)[0];
  if (count == 0) return std::nullopt;
  if (type != DType::Int32) call.graph().fail("a product of {} takes no shift", name(type));
  if (count < 0 || count > 63) call.graph().fail("the shift must be 0 to 63, but is {}", count);
  return shift;
}

Value import_mul(Call& call) {
  const Value a = call.operand(0), b = call.operand(1);
  const DType type = graph::common_type(std::array{a, b}), result = call.result_type();
  const bool widens = is_integer(type) && is_integer(result) && size_of(result) > size_of(type);
  if (const std::optional<Value> shift = product_shift(call, widens ? result : type)) {
    return apply_scale(a, b, *shift, false);
  }
  return widens ? cast(a, result) * cast(b, result) : a * b;
}

Value import_negate(Call& call) {
  const Value x = call.operand(0);
  const auto input_zero =
      zero_point(call, 1, call.find("input1_zp") ? "input1_zp" : "input_zp", x.type());
  const auto output_zero = zero_point(call, 2, "output_zp", x.type());
  if (!is_integer(x.type()) || size_of(x.type()) == 8) return -x;
  const DType wide = size_of(x.type()) < 4 ? DType::Int32 : DType::Int64;
  return uncentered(-centered(x, input_zero, wide), output_zero, integer_range(x.type()), x.type());
}

Value import_integer_division(Call& call) {
  require_integers(call.operand(0), "the dividend");
  return plain<Div>(call);
}

Value import_arithmetic_right_shift(Call& call) {
  const Value shifted = plain<ShiftRight>(call);
  if (!call.flag("round")) return shifted;
  // Moved up first, the last bit to be shifted out is 0 where the count is.
  const Value one = like(shifted, 1);
  const Value last_out = shift_right(shift_left(call.operand(0), one), call.operand(1));
  return shifted + graph::elementwise(And, {last_out, one});
}

Value import_logical_right_shift(Call& call) {
  const Value x = call.operand(0);
  return bitcast(shift_right(as_unsigned(x), as_unsigned(call.operand(1))), x.type());
}

Value import_clz(Call& call) {
  const Value x = call.operand(0);
  require_integers(x, "the input");
  return like(x, 8 * size_of(x.type())) - bit_length(x);
}

Value import_log(Call& call) { return precise_log(call.operand(0)); }
Value import_sigmoid(Call& call) { return sigmoid(call.operand(0)); }

Value import_reciprocal(Call& call) {
  const Value x = call.operand(0);
  return narrow(reciprocal(widen_float(x)), x.type());
}

Value import_rsqrt(Call& call) {
  const Value x = call.operand(0);
  return narrow(reciprocal(sqrt(widen_float(x))), x.type());
}

}  // namespace

Family elementwise_ops() {
  return {"Elementwise",
          {
              {"tosa.abs", plain<Abs>},
              {"tosa.add", plain<Add>},
              {"tosa.arithmetic_right_shift", import_arithmetic_right_shift},
              {"tosa.bitwise_and", plain<And>},
              {"tosa.bitwise_not", plain<Not>},
              {"tosa.bitwise_or", plain<Or>},
              {"tosa.bitwise_xor", plain<Xor>},
              {"tosa.ceil", plain<Ceil>},
              {"tosa.clamp", import_clamp},
              {"tosa.clz", import_clz},
              {"tosa.cos", plain<Cos>},
              {"tosa.div", import_integer_division},
              {"tosa.equal", plain<Equal>},
              {"tosa.erf", plain<Erf>},
              {"tosa.exp", plain<Exp>},
              {"tosa.floor", plain<Floor>},
              {"tosa.greater", swapped<Less>},
              {"tosa.greater_equal", swapped<LessEqual>},
              {"tosa.int_div", import_integer_division},
              {"tosa.intdiv", import_integer_division},
              {"tosa.log", import_log},
              {"tosa.logical_and", logical<And>},
              {"tosa.logical_left_shift", plain<ShiftLeft>},
              {"tosa.logical_not", logical<Not>},
              {"tosa.logical_or", logical<Or>},
              {"tosa.logical_right_shift", import_logical_right_shift},
              {"tosa.logical_xor", logical<Xor>},
              {"tosa.maximum", import_extreme<Max, MaxNumber>},
              {"tosa.minimum", import_extreme<Min, MinNumber>},
              {"tosa.mul", import_mul},
              {"tosa.negate", import_negate},
              {"tosa.pow", plain<Pow>},
              {"tosa.reciprocal", import_reciprocal},
              {"tosa.rsqrt", import_rsqrt},
              {"tosa.select", plain<Select>},
              {"tosa.sigmoid", import_sigmoid},
              {"tosa.sin", plain<Sin>},
              {"tosa.sub", plain<Sub>},
              {"tosa.tanh", plain<Tanh>},
          }};
}

}  // namespace tilefold::tosa
