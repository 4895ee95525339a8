#include "tile/math.h"

#include <initializer_list>
#include <iterator>
#include <limits>
#include <numbers>

// The coefficients are minimax fits of the relative error, rounded to float32 one at a time with
// the rest fitted again. An error in ulps is the largest found against float64.

namespace tilefold::tile {
namespace {

using structured::Expr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;

/// Added to a small float32, this rounds it to an integer and leaves that in the low bits.
constexpr double kRounder = 0x1.8p23;

Expr fma(Expr a, Expr b, Expr c) { return a.body().apply(ScalarOp::Fma, {a, b, c}); }
Expr fma(Expr a, double b, Expr c) { return fma(a, like(a, b), c); }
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
  return bitcast(apply(ScalarOp::ShiftLeft, bits, like(bits, kFractionBits)), DType::Float32);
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
  return polynomial(r, {1, 1.000006, 0.49987084, 0.1675549, 0.03906265, 0.01166937}) *
         power_of_two(biased);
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

}  // namespace

std::optional<Expr> expand_math(ScalarOp op, Expr x) {
  if (x.type() != DType::Float32) return std::nullopt;
  switch (op) {
    case ScalarOp::Exp: return exp(x);
    case ScalarOp::Expm1: return expm1(x);
    case ScalarOp::Log: return log(x);
    case ScalarOp::Log1p: return log1p(x);
    case ScalarOp::Tanh: return tanh(x);
    case ScalarOp::Erf: return erf(x);
    default: return std::nullopt;
  }
}

}  // namespace tilefold::tile
