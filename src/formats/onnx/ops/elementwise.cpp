#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

template <ScalarOp kOp>
Value unary(Call& call) {
  return graph::elementwise(kOp, {call.input(0)});
}

template <ScalarOp kOp>
Value binary(Call& call) {
  return graph::elementwise(kOp, {call.input(0), call.input(1)});
}

template <ScalarOp kOp>
Value swapped(Call& call) {
  return graph::elementwise(kOp, {call.input(1), call.input(0)});
}

Value fold(ScalarOp op, const std::vector<Value>& values) {
  Value result = values[0];
  for (int k = 1; k < length(values); ++k) result = graph::elementwise(op, {result, values[k]});
  return result;
}

template <ScalarOp kOp>
Value variadic(Call& call) {
  return fold(kOp, call.inputs());
}

Value import_sum(Call& call) {
  const std::vector<Value> values = call.inputs();
  return narrow(fold(ScalarOp::Add, mapped(values, graph::widen)), values[0].type());
}

Value import_mean(Call& call) {
  const std::vector<Value> values = call.inputs();
  const Value total = fold(ScalarOp::Add, mapped(values, graph::widen_float));
  return narrow(total / like(total, length(values)), values[0].type());
}

Value import_erf(Call& call) {
  const Value x = call.input(0);
  if (is_float(x.type())) return graph::elementwise(ScalarOp::Erf, {x});
  return cast(graph::elementwise(ScalarOp::Erf, {to_real(x)}), x.type());
}

Value import_reciprocal(Call& call) { return reciprocal(call.input(0)); }
Value import_log(Call& call) { return precise_log(call.input(0)); }
Value import_sign(Call& call) { return sign(call.input(0)); }
Value import_pow(Call& call) { return power(call.input(0), call.input(1)); }
Value import_is_nan(Call& call) { return is_nan(call.input(0)); }
Value import_where(Call& call) { return where(call.input(0), call.input(1), call.input(2)); }

Value import_mod(Call& call) {
  return call.flag("fmod") ? binary<ScalarOp::Rem>(call) : binary<ScalarOp::Mod>(call);
}

Value import_bit_shift(Call& call) {
  call.required<std::string>("direction");
  return call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? binary<ScalarOp::ShiftLeft>(call)
                                                               : binary<ScalarOp::ShiftRight>(call);
}

Value import_is_inf(Call& call) {
  const Value x = widen_float(call.input(0));
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  if (!negative && !positive) return less(x, x);
  const Value infinity = constant(call.graph(), Scalar::highest(x.type()));
  return equal(negative && positive ? abs(x) : negative ? -x : x, infinity);
}

std::optional<Value> clip_bound(Call& call, std::string_view name, int position) {
  if (call.opset() < 11) {
    if (const auto bound = call.optional<float>(name)) return like(call.input(0), *bound);
  } else if (const std::optional<Value> bound = call.optional_input(position)) {
    return as_scalar(*bound, name);
  }
  return std::nullopt;
}

Value import_clip(Call& call) {
  Value x = call.input(0);
  if (const std::optional<Value> low = clip_bound(call, "min", 1)) x = maximum(x, *low);
  if (const std::optional<Value> high = clip_bound(call, "max", 2)) x = minimum(x, *high);
  return x;
}

Value cast_input(Call& call, DType type) {
  // These two concern only the 8-bit float types.
  call.allow("saturate");
  call.allow("round_mode");
  return cast(call.input(0), type);
}

Value import_cast(Call& call) { return cast_input(call, call.type("to")); }
Value import_cast_like(Call& call) { return cast_input(call, call.input(1).type()); }

Value import_bit_cast(Call& call) {
  const Value x = call.input(0);
  const DType to = call.type("to");
  // True is the byte 1, and any byte but 0 is true.
  const bool has_bool = x.type() == DType::Bool || to == DType::Bool;
  return has_bool && size_of(x.type()) == size_of(to) ? cast(x, to) : bitcast(x, to);
}

}  // namespace

Family elementwise_ops() {
  using enum ScalarOp;
  return {"Elementwise",
          {
              {"Abs", 6, unary<Abs>},
              {"Acos", 7, unary<Acos>},
              {"Acosh", 9, unary<Acosh>},
              {"Add", 7, binary<Add>},
              {"And", 7, binary<And>},
              {"Asin", 7, unary<Asin>},
              {"Asinh", 9, unary<Asinh>},
              {"Atan", 7, unary<Atan>},
              {"Atanh", 9, unary<Atanh>},
              {"BitCast", 26, import_bit_cast},
              {"BitShift", 11, import_bit_shift},
              {"BitwiseAnd", 18, binary<And>},
              {"BitwiseNot", 18, unary<Not>},
              {"BitwiseOr", 18, binary<Or>},
              {"BitwiseXor", 18, binary<Xor>},
              {"Cast", 6, import_cast},
              {"CastLike", 15, import_cast_like},
              {"Ceil", 6, unary<Ceil>},
              {"Clip", 6, import_clip},
              {"Cos", 7, unary<Cos>},
              {"Cosh", 9, unary<Cosh>},
              {"Div", 7, binary<Div>},
              {"Equal", 7, binary<Equal>},
              {"Erf", 9, import_erf},
              {"Exp", 6, unary<Exp>},
              {"Expm1", 29, unary<Expm1>},
              {"Floor", 6, unary<Floor>},
              {"Greater", 7, swapped<Less>},
              {"GreaterOrEqual", 12, swapped<LessEqual>},
              {"IsInf", 10, import_is_inf},
              {"IsNaN", 9, import_is_nan},
              {"Less", 7, binary<Less>},
              {"LessOrEqual", 12, binary<LessEqual>},
              {"Log", 6, import_log},
              {"Log1p", 29, unary<Log1p>},
              {"Max", 6, variadic<Max>},
              {"Mean", 6, import_mean},
              {"Min", 6, variadic<Min>},
              {"Mod", 10, import_mod},
              {"Mul", 7, binary<Mul>},
              {"Neg", 6, unary<Neg>},
              {"Not", 1, unary<Not>},
              {"Or", 7, binary<Or>},
              {"Pow", 7, import_pow},
              {"Reciprocal", 6, import_reciprocal},
              {"Round", 11, unary<Round>},
              {"Sign", 9, import_sign},
              {"Sin", 7, unary<Sin>},
              {"Sinh", 9, unary<Sinh>},
              {"Sqrt", 6, unary<Sqrt>},
              {"Sub", 7, binary<Sub>},
              {"Sum", 6, import_sum},
              {"Tan", 7, unary<Tan>},
              {"Tanh", 6, unary<Tanh>},
              {"Where", 9, import_where},
              {"Xor", 7, binary<Xor>},
          }};
}

}  // namespace tilefold::onnx
