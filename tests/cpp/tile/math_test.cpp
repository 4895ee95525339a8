#include "tile/math.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "structured/evaluator.h"

namespace tilefold::tile {
namespace {

using enum ScalarOp;
using Limits = std::numeric_limits<float>;

auto expanded(ScalarOp op) {
  structured::Formula formula;
  formula.results = {expand_math(op, formula.body.argument(0, DType::Float32)).value().id()};
  return [formula](float x) {
    const Scalar argument = Scalar::from_double(DType::Float32, x);
    return static_cast<float>(evaluate(formula, {&argument, 1})[0].as_double());
  };
}

/// Every binade, the middle range densely, and the neighbours of each point where something
/// changes.
std::vector<float> arguments() {
  std::vector<float> xs = {Limits::quiet_NaN()};
  for (std::uint64_t bits = 0; bits < 0x7F800000; bits += 1'000'003) {
    xs.push_back(static_cast<float>(Scalar{DType::Float32, bits}.as_double()));
  }
  for (int i = 0; i < 4000; ++i) xs.push_back(static_cast<float>(i) * 0.00251F);
  for (const float edge : {0.0F, Limits::min(), 0x1p-25F, 0.70710677F, 1.0F, 4.0F, 8.7F, 20.0F,
                           87.33654F, 88.0F, 88.72284F, 89.0F, Limits::infinity()}) {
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
    const auto rounded = static_cast<float>(exact);
    const float result = function(x);
    if (std::isnan(exact)) {
      ASSERT_TRUE(std::isnan(result)) << x;
    } else if (exact == 0 || std::isinf(rounded)) {
      ASSERT_EQ(result, rounded) << x;
      ASSERT_EQ(std::signbit(result), std::signbit(rounded)) << x;
    } else if (op != Exp || exact >= Limits::min() || result != 0) {
      const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
      ASSERT_LE(std::abs(result - exact) / ulp, ulps) << x;
    }
  }
}

TEST(Math, Exp) { expect_within(Exp, 3); }
TEST(Math, Expm1) { expect_within(Expm1, 2); }
TEST(Math, Log) { expect_within(Log, 2); }
TEST(Math, Log1p) { expect_within(Log1p, 2); }
TEST(Math, Tanh) { expect_within(Tanh, 6); }
TEST(Math, Erf) { expect_within(Erf, 4); }
TEST(Math, ErfKeepsItsLastBitsNearOne) { expect_within(Erf, 0.7, 2); }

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
  EXPECT_FALSE(expand_math(Exp, body.argument(0, DType::Float64)));
  EXPECT_FALSE(expand_math(Sin, body.argument(0, DType::Float32)));
}

}  // namespace
}  // namespace tilefold::tile
