#include "tile/legalize.h"

#include "tile/math.h"

namespace tilefold::tile {
namespace {

using structured::Expr;

Expr bits_like(Expr model, std::int64_t value) {
  return model.body().constant(Scalar::from_int(model.type(), value));
}

Expr widen_bfloat16(Expr x) {
  const Expr bits = cast(bitcast(x, DType::UInt16), DType::UInt32);
  return bitcast(apply(ScalarOp::ShiftLeft, bits, bits_like(bits, 16)), DType::Float32);
}

Expr round_to_bfloat16(Expr x) {
  const Expr bits = bitcast(x, DType::UInt32);
  const auto high_half = [&](Expr word) {
    return apply(ScalarOp::ShiftRight, word, bits_like(bits, 16));
  };
  const Expr to_even = bits + bits_like(bits, 0x7FFF) + (high_half(bits) & bits_like(bits, 1));
  const Expr quiet_nan = bits | bits_like(bits, 0x400000);
  const Expr rounded = select(apply(ScalarOp::Equal, x, x), to_even, quiet_nan);
  return bitcast(cast(high_half(rounded), DType::UInt16), DType::BFloat16);
}

/// To float32, rounding to odd, so that a second rounding gives what a single one would.
Expr round_to_odd(Expr x) {
  if (size_of(x.type()) < 4) return cast(x, DType::Float32);
  if (x.type() == DType::Int64 || x.type() == DType::UInt64) {
    const Expr low = bits_like(x, 0x7FF);
    const Expr sticky = (x | ((x & low) + low)) & !low;
    const Expr magnitude = apply(ScalarOp::Abs, cast(x, DType::Float64));
    x = select(magnitude < like(magnitude, 0x1p53), x, sticky);
  }
  const Expr exact = cast(x, DType::Float64);
  const Expr nearest = cast(exact, DType::Float32);
  const Expr wanted = apply(ScalarOp::Abs, exact);
  const Expr got = apply(ScalarOp::Abs, cast(nearest, DType::Float64));
  const Expr truncated = bitcast(nearest, DType::UInt32) - cast(wanted < got, DType::UInt32);
  return bitcast(truncated | cast((wanted < got) | (got < wanted), DType::UInt32), DType::Float32);
}

std::optional<Expr> legal_cast(Expr x, DType to) {
  if (x.type() == DType::BFloat16 && to == DType::Float32) return widen_bfloat16(x);
  if (x.type() == DType::Float32 && to == DType::BFloat16) return round_to_bfloat16(x);
  if (x.type() == DType::Float32 || to == DType::Float32) return std::nullopt;
  return cast(is_half(x.type()) ? cast(x, DType::Float32) : round_to_odd(x), to);
}

Expr floored_remainder(Expr a, Expr b) {
  const Expr rest = apply(ScalarOp::Rem, a, b);
  const Expr zero = like(a, 0);
  const Expr signs_differ = ((rest < zero) & (zero < b)) | ((zero < rest) & (b < zero));
  const Expr floored = select(signs_differ, rest + b, rest);
  if (!is_float(a.type())) return floored;
  return select(apply(ScalarOp::Equal, rest, zero), select(b < zero, like(a, -0.0), zero), floored);
}

}  // namespace

std::optional<structured::Formula> legalize(ScalarOp op, DType operand, DType result) {
  const bool casts_half = op == ScalarOp::Cast && (is_half(operand) || is_half(result));
  const bool is_math =
      op == ScalarOp::Pow || (info(op).domain == Domain::Floats && info(op).cost > 1);
  if (!casts_half && !is_math && op != ScalarOp::Mod) return std::nullopt;

  structured::Formula formula;
  std::vector<Expr> x;
  for (int i = 0; i < info(op).arity; ++i) x.push_back(formula.body.argument(i, operand));
  const std::optional<Expr> value = casts_half ? legal_cast(x[0], result)
                                    : is_math  ? expand_math(op, x)
                                               : floored_remainder(x[0], x[1]);
  if (!value) return std::nullopt;
  formula.results = {value->id()};
  return formula;
}

}  // namespace tilefold::tile
