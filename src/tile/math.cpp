#include "tile/math.h"

#include <array>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <numbers>

// The coefficients are minimax fits of the relative error, those for float32 rounded one at a time
// with the rest fitted again. An error in ulps is the largest found against float64.

namespace tilefold::tile {
namespace {

using structured::Expr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;

/// Added to a small float32, this rounds it to an integer and leaves that in the low bits.
constexpr double kRounder = 0x1.8p23;

// The same for float64, in which sin, cos and pow work.
constexpr int kWideFractionBits = 52;
constexpr int kWideExponentBias = 1023;
constexpr double kWideRounder = 0x1.8p52;

Expr fma(Expr a, Expr b, Expr c) { return a.body().apply(ScalarOp::Fma, {a, b, c}); }
Expr fma(Expr a, double b, Expr c) { return fma(a, like(a, b), c); }
Expr shift_left(Expr a, int count) { return apply(ScalarOp::ShiftLeft, a, like(a, count)); }
Expr equals(Expr x, double value) { return apply(ScalarOp::Equal, x, like(x, value)); }

// Each of these is one instruction, and lets NaN through.
Expr at_most(Expr x, double bound) { return select(like(x, bound) < x, like(x, bound), x); }
Expr at_least(Expr x, double bound) { return select(x < like(x, bound), like(x, bound), x); }
Expr clamp(Expr x, double low, double high) { return at_least(at_most(x, high), low); }

/// The coefficients start with the constant.
Expr polynomial(Expr x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Expr value = like(x, *coefficient);
  while (++coefficient != std::rend(coefficients)) value = fma(value, x, like(x, *coefficient));
  return value;
}

/// The float32 whose exponent field is the low bits of `biased`.
Expr power_of_two(Expr biased) {
  const Expr bits = bitcast(biased, DType::Int32);
  return bitcast(shift_left(bits, kFractionBits), DType::Float32);
}

/// x - n ln 2, with ln 2 in two parts because the difference cancels.
Expr minus_n_ln2(Expr x, Expr n) {
  constexpr double kHigh = static_cast<float>(std::numbers::ln2);
  return fma(n, kHigh - std::numbers::ln2, fma(n, -kHigh, x));
}

/// Within 3 ulps. A subnormal result may be 0.
Expr exp(Expr x) {
  // exp(x) = 2^n exp(r). Rounding n down, not to nearest, gives 2^n the range of the normal floats,
  // and the clamp's ends make it 0 and infinity. The nudge keeps n at 0 just below x = 0, so that
  // exp(x) is 1 there and never more.
  constexpr double kNudge = 0x1p-18;
  x = clamp(x, -88, 89);
  const Expr rounder = like(x, kRounder + kExponentBias);
  const Expr biased = fma(x, std::numbers::log2e, like(x, kNudge - 0.5)) + rounder;
  const Expr r = minus_n_ln2(x, biased - rounder);
  // In pairs, since the processor cannot overlap enough of so long a chain.
  const Expr square = r * r;
  const Expr high =
      fma(polynomial(r, {0.03906265, 0.01166937}), square, polynomial(r, {0.49987084, 0.1675549}));
  return fma(high, square, polynomial(r, {1, 1.000006})) * power_of_two(biased);
}

/// Within 2 ulps.
Expr expm1(Expr x) {
  // expm1(x) = 2^n expm1(r) + (2^n - 1), computed at half its size since n may be 128.
  const Expr bounded = clamp(x, -20, 89);
  const Expr rounder = like(x, kRounder + kExponentBias - 1);
  const Expr biased = fma(bounded, std::numbers::log2e, rounder);
  const Expr r = minus_n_ln2(bounded, biased - rounder);
  const Expr rest = polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646});
  const Expr scale = power_of_two(biased);
  const Expr half = fma(scale, fma(r * r, rest, r), scale - like(x, 0.5));
  return select(apply(ScalarOp::Abs, x) < like(x, 0x1p-25), x, half + half);
}

/// log(x) + addend, for a positive normal x.
Expr log_of_normal(Expr x, Expr addend) {
  // x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Expr bits = bitcast(x, DType::Int32);
  const Expr shift = like(bits, kFractionBits);
  const Expr root_half = bitcast(like(x, std::numbers::sqrt2 / 2), DType::Int32);
  const Expr n = apply(ScalarOp::ShiftRight, bits - root_half, shift);
  const Expr f = bitcast(bits - apply(ScalarOp::ShiftLeft, n, shift), DType::Float32) - like(x, 1);
  const Expr rest = polynomial(f, {-0.4999999, 0.33333945, -0.25001773, 0.19962235, -0.16570395,
                                   0.149165, -0.14307174, 0.08737681});
  return fma(cast(n, DType::Float32), std::numbers::ln2, fma(f * f, rest, addend) + f);
}

/// `result` where x is positive and finite, and otherwise log(x).
Expr with_log_extremes(Expr x, Expr result) {
  const Expr not_positive = select(equals(x, 0), like(x, -kInfinity), like(x, kNan));
  return select(like(x, 0) < x, select(x < like(x, kInfinity), result, x), not_positive);
}

/// Within 2 ulps.
Expr log(Expr x) {
  const Expr subnormal = x < like(x, std::numeric_limits<float>::min());
  const Expr normal = select(subnormal, x * like(x, 1 << kFractionBits), x);
  const Expr addend = select(subnormal, like(x, -kFractionBits * std::numbers::ln2), like(x, 0));
  return with_log_extremes(x, log_of_normal(normal, addend));
}

/// Within 2 ulps.
Expr log1p(Expr x) {
  const Expr sum = x + like(x, 1);
  const Expr lost = x - (sum - like(x, 1));
  return select(equals(sum, 1), x, with_log_extremes(sum, log_of_normal(sum, lost / sum)));
}

/// Within 6 ulps.
Expr tanh(Expr x) {
  // x P(x^2) / Q(x^2). Past 8.7 the ratio stays as it is, so the product grows until the clamp
  // makes it exactly 1.
  const Expr square = at_most(x * x, 8.7 * 8.7);
  const Expr p = polynomial(square, {1, 0.13403215, 0.0035220098, 2.1048267e-05, 1.3974867e-08});
  const Expr q = polynomial(square, {1, 0.46736538, 0.025977302, 0.00033290134, 8.0277414e-07});
  return clamp(x * (p / q), -1, 1);
}

/// Within 4 ulps, and within 0.7 beyond 2, where GELU's `1 + erf(x)` has only the last bits left.
Expr erf(Expr x) {
  const Expr magnitude = apply(ScalarOp::Abs, x);
  const Expr near = x * polynomial(x * x, {1.1283791, -0.37612325, 0.1128018, -0.026711296,
                                           0.0049175313, -0.0005631333});
  // Further out it is 1 - r^16, as the sixteenth root of erfc is flat enough for a polynomial.
  Expr root = polynomial(at_most(magnitude, 4) - like(x, 1),
                         {0.8908312, -0.14692976, -0.03482338, 0.0047560837, 0.0015792239,
                          -0.00029679213, -1.8081712e-06, 2.4659269e-06});
  for (int power = 1; power < 8; power *= 2) root = root * root;
  const Expr far = fma(apply(ScalarOp::Neg, root), root, like(x, 1)) * clamp(x, -1, 1);
  return select(magnitude < like(x, 1), near, far);
}

/// 1/pi in two parts, for arguments from `least` on. Such a float32 is a multiple of so large a
/// power of two that the leading bits of 1/pi add only whole turns, and those bits are left out.
struct InversePi {
  double least, high, low;
};
/// Each keeps x/pi below 2^49 and right to 2^-57. The first has two positive parts, for sin(-0).
constexpr std::array<InversePi, 4> kInversePi = {{
    {0, 0x1.45f306dc9c882p-2, 0x1.4a7f09d5f47d5p-55},
    {0x1p50, -0x1.1b1bbead603d9p-29, 0x1.5f47d4d377037p-83},
    {0x1p76, -0x1.5ac07b1505c16p-54, 0x1.a6ee06db14acdp-108},
    {0x1p102, -0x1.505c1596447e5p-82, 0x1.b14acc9e21c82p-136},
}};

/// sin(x), or a quarter turn later cos(x). Within 1 ulp for every finite x.
Expr sine(Expr argument, bool quarter_turn) {
  const Expr x = cast(argument, DType::Float64);
  Expr high = like(x, kInversePi[0].high), low = like(x, kInversePi[0].low);
  for (const InversePi& next : std::span(kInversePi).subspan(1)) {
    const Expr below = apply(ScalarOp::Abs, x) < like(x, next.least);
    high = select(below, high, like(x, next.high));
    low = select(below, low, like(x, next.low));
  }
  // sin(pi (n + f)) = (-1)^n sin(pi f). Only the high part picks n, so |f| may reach 0.572.
  const Expr rounder = like(x, kWideRounder), half = like(x, 0.5);
  const Expr biased = quarter_turn ? fma(x, high, half) + rounder : fma(x, high, rounder);
  const Expr n = biased - rounder;
  const Expr f = fma(x, low, fma(x, high, quarter_turn ? half - n : apply(ScalarOp::Neg, n)));
  const Expr value = f * polynomial(f * f, {3.141592586048, -5.167703439842, 2.549949853294,
                                            -0.5975076760509, 0.07615743728582});
  const Expr sign = shift_left(bitcast(biased, DType::UInt64), 63);
  const Expr bits = apply(ScalarOp::Xor, bitcast(value, DType::UInt64), sign);
  return cast(bitcast(bits, DType::Float64), DType::Float32);
}

/// log2 of a float32 that is not negative, as a float64 that is right to 37 bits.
Expr wide_log2(Expr argument) {
  // x = 2^n m, with m between sqrt(1/2) and sqrt(2). As a float64, x is never subnormal.
  const Expr x = cast(argument, DType::Float64);
  const auto bits_of = [&](double value) { return bitcast(like(x, value), DType::UInt64); };
  const Expr bits = bitcast(x, DType::UInt64);
  const Expr biased =
      apply(ScalarOp::ShiftRight, bits + (bits_of(1) - bits_of(std::numbers::sqrt2 / 2)),
            like(bits, kWideFractionBits));
  const Expr m = bitcast(bits + bits_of(1) - shift_left(biased, kWideFractionBits), DType::Float64);
  const Expr n = bitcast(biased | bits_of(kWideRounder), DType::Float64) -
                 like(x, kWideRounder + kWideExponentBias);
  const Expr s = (m - like(x, 1)) / (m + like(x, 1));
  const Expr ratio = polynomial(
      s * s, {2.88539008179, 0.9617966733502, 0.5770835832647, 0.4116728266836, 0.3407280178738});
  const Expr extreme =
      select(argument < like(argument, kInfinity),
             select(equals(argument, 0), like(argument, -kInfinity), like(argument, 0)), argument);
  return fma(s, ratio, n + cast(extreme, DType::Float64));
}

/// 2^x of a float64, as a float32.
Expr narrow_exp2(Expr x) {
  x = clamp(x, -200, 200);
  const Expr rounder = like(x, kWideRounder + kWideExponentBias);
  const Expr biased = x + rounder;
  const Expr power =
      polynomial(x - (biased - rounder), {1, 0.6931472028553, 0.240226479136, 0.05550332470467,
                                          0.009618437358701, 0.00133988746892, 0.0001535336222305});
  const Expr scale = shift_left(bitcast(biased, DType::UInt64), kWideFractionBits);
  return cast(power * bitcast(scale, DType::Float64), DType::Float32);
}

/// Within 0.55 ulps, so a result that float32 can hold is exact.
Expr pow(Expr x, Expr y) {
  const Expr base = apply(ScalarOp::Abs, x);
  const Expr magnitude = select(equals(y, 0) | equals(base, 1), like(x, 1),
                                narrow_exp2(cast(y, DType::Float64) * wide_log2(base)));
  const auto is_whole = [](Expr a) { return apply(ScalarOp::Equal, apply(ScalarOp::Floor, a), a); };
  const Expr is_odd = is_whole(y) & !is_whole(y * like(y, 0.5));
  const Expr bits = bitcast(x, DType::Int32);
  const Expr value =
      select(is_odd & (bits < like(bits, 0)), apply(ScalarOp::Neg, magnitude), magnitude);
  const Expr is_complex = (like(x, -kInfinity) < x) & (x < like(x, 0)) & !is_whole(y);
  return select(is_complex, like(x, kNan), value);
}

}  // namespace

std::optional<Expr> expand_math(ScalarOp op, std::span<const Expr> operands) {
  const Expr x = operands[0];
  if (x.type() != DType::Float32) return std::nullopt;
  switch (op) {
    case ScalarOp::Exp: return exp(x);
    case ScalarOp::Expm1: return expm1(x);
    case ScalarOp::Log: return log(x);
    case ScalarOp::Log1p: return log1p(x);
    case ScalarOp::Tanh: return tanh(x);
    case ScalarOp::Erf: return erf(x);
    case ScalarOp::Sin: return sine(x, false);
    case ScalarOp::Cos: return sine(x, true);
    case ScalarOp::Pow: return pow(x, operands[1]);
    default: return std::nullopt;
  }
}

}  // namespace tilefold::tile
