#include "tile/math.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "structured/evaluator.h"

namespace tilefold::tile {
namespace {

using enum ScalarOp;
using Limits = std::numeric_limits<float>;

auto expanded(ScalarOp op) {
  structured::Formula formula;
  std::vector<structured::Expr> operands;
  for (int i = 0; i < info(op).arity; ++i)
    operands.push_back(formula.body.argument(i, DType::Float32));
  formula.results = {expand_math(op, operands).value().id()};
  return [formula](auto... xs) {
    const std::array scalars = {Scalar::from_double(DType::Float32, xs)...};
    return static_cast<float>(evaluate(formula, scalars)[0].as_double());
  };
}

bool is_within(float result, double exact, double ulps) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(result);
  if (exact == 0 || std::isinf(rounded)) {
    return result == rounded && std::signbit(result) == std::signbit(rounded);
  }
  return std::abs(result - exact) <= std::ldexp(ulps, std::max(std::ilogb(exact), -126) - 23);
}

/// Every binade, the middle range densely, and the neighbours of each point where something
/// changes.
std::vector<float> arguments() {
  std::vector<float> xs = {Limits::quiet_NaN()};
  for (std::uint64_t bits = 0; bits < 0x7F800000; bits += 1'000'003) {
    xs.push_back(static_cast<float>(Scalar{DType::Float32, bits}.as_double()));
  }
  for (int i = 0; i < 4000; ++i) xs.push_back(static_cast<float>(i) * 0.00251F);
  for (const float edge :
       {0.0F, Limits::min(), 0x1p-25F, 0.70710677F, 1.0F, 4.0F, 8.7F, 20.0F, 87.33654F, 88.0F,
        88.72284F, 89.0F, 0x1p50F, 0x1p76F, 0x1p102F, Limits::infinity()}) {
    float below = edge;
    float above = edge;
    for (int i = 0; i < 20; ++i) {
      xs.insert(xs.end(), {below, above});
      below = std::nextafter(below, 0.0F);
      above = std::nextafter(above, Limits::infinity());
    }
  }
  for (std::size_t i = xs.size(); i > 0; --i) xs.push_back(-xs[i - 1]);
  return xs;
}

void expect_within(ScalarOp op, double ulps, float least_magnitude = 0) {
  const auto function = expanded(op);
  for (const float x : arguments()) {
    if (std::abs(x) < least_magnitude) continue;
    const Scalar wide = Scalar::from_double(DType::Float64, x);
    const double exact = evaluate(op, DType::Float64, {&wide, 1}).as_double();
    const float result = function(x);
    if (op == Exp && exact < Limits::min() && result == 0) continue;
    ASSERT_TRUE(is_within(result, exact, ulps)) << x << " gives " << result;
  }
}

TEST(Math, Exp) { expect_within(Exp, 3); }
TEST(Math, Expm1) { expect_within(Expm1, 2); }
TEST(Math, Log) { expect_within(Log, 2); }
TEST(Math, Log1p) { expect_within(Log1p, 2); }
TEST(Math, Tanh) { expect_within(Tanh, 6); }
TEST(Math, Erf) { expect_within(Erf, 4); }
TEST(Math, ErfKeepsItsLastBitsNearOne) { expect_within(Erf, 0.7, 2); }

TEST(Math, Sin) { expect_within(Sin, 1); }
TEST(Math, Cos) { expect_within(Cos, 1); }

TEST(Math, SinAndCosAreRightAtTheirZerosAndPeaks) {
  const auto sin = expanded(Sin), cos = expanded(Cos);
  EXPECT_EQ(cos(0), 1);
  // Of all float32 in their ranges, these lie closest to a multiple of pi/2.
  std::vector<float> xs = {0x1.47d0fep+35F, 0x1.47d0fep+34F, 0x1.0f79ap+58F,   0x1.0f79ap+57F,
                           0x1.f37c8ap+96F, 0x1.f37c8ap+95F, 0x1.b08c4ap+112F, 0x1.b08c4ap+111F};
  for (int i = 1; i < 1000; ++i) xs.push_back(static_cast<float>(i * std::numbers::pi / 2));
  for (const float x : xs) {
    ASSERT_TRUE(is_within(sin(x), std::sin(double{x}), 1)) << x;
    ASSERT_TRUE(is_within(cos(x), std::cos(double{x}), 1)) << x;
    ASSERT_LE(std::max(std::abs(sin(x)), std::abs(cos(x))), 1) << x;
  }
}

TEST(Math, Pow) {
  const auto pow = expanded(Pow);
  const auto check = [&](float x, float y) {
    ASSERT_TRUE(is_within(pow(x, y), std::pow(double{x}, double{y}), 0.55)) << x << " ^ " << y;
  };
  std::vector<float> special = {0,
                                Limits::denorm_min(),
                                0.01F,
                                0.5F,
                                1,
                                1.5F,
                                2,
                                3,
                                15,
                                127,
                                128,
                                149,
                                0x1p23F + 1,
                                0x1p24F,
                                Limits::max(),
                                Limits::infinity(),
                                Limits::quiet_NaN()};
  for (std::size_t i = special.size(); i > 0; --i) special.push_back(-special[i - 1]);
  for (const float x : special) {
    for (const float y : special) check(x, y);
  }
  // Exponents that spread the results over the whole range, and a little past it.
  std::mt19937 random(1);
  for (const float x : arguments()) {
    const float y =
        std::uniform_real_distribution(-155.0F, 130.0F)(random) / std::log2(std::abs(x));
    check(x, x < 0 ? std::round(y) : y);
  }
}

TEST(Math, ExpIsOneAroundZeroAndNeverMoreBelowIt) {
  const auto exp = expanded(Exp);
  EXPECT_EQ(exp(0), 1);
  EXPECT_EQ(exp(-1e-10F), 1);
  for (int exponent = -400; exponent < 0; ++exponent)
    EXPECT_LE(exp(-std::exp2(exponent / 10.F)), 1);
}

TEST(Math, CurvesLevelOffAtExactlyOne) {
  for (const ScalarOp op : {Tanh, Erf}) {
    const auto curve = expanded(op);
    for (const float x : arguments()) ASSERT_FALSE(std::abs(curve(x)) > 1) << x;
    for (const float x : {op == Erf ? 4.0F : 9.0F, 1e30F, Limits::infinity()}) {
      EXPECT_EQ(curve(x), 1);
      EXPECT_EQ(curve(-x), -1);
    }
  }
}

TEST(Math, LeavesTheRestToTheLibrary) {
  structured::Body body;
  EXPECT_FALSE(expand_math(Exp, std::array{body.argument(0, DType::Float64)}));
  EXPECT_FALSE(expand_math(Tan, std::array{body.argument(0, DType::Float32)}));
}

}  // namespace
}  // namespace tilefold::tile
