#include "structured/scalar_op.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "support/containers.h"

namespace tilefold {
namespace {

using enum ScalarOp;
using enum DType;

std::int64_t on_ints(ScalarOp op, DType type, const std::vector<std::int64_t>& operands) {
  const auto scalars = mapped(operands, [&](std::int64_t x) { return Scalar::from_int(type, x); });
  return evaluate(op, type, scalars).as_int();
}

double on_floats(ScalarOp op, DType type, const std::vector<double>& operands) {
  const auto scalars = mapped(operands, [&](double x) { return Scalar::from_double(type, x); });
  return evaluate(op, type, scalars).as_double();
}

TEST(ScalarOp, IntegerDivisionTruncatesAndNeverTraps) {
  constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(on_ints(Div, Int32, {-7, 2}), -3);
  EXPECT_EQ(on_ints(Rem, Int32, {-7, 2}), -1);
  EXPECT_EQ(on_ints(Mod, Int32, {-7, 2}), 1);
  EXPECT_EQ(on_ints(Mod, Int32, {7, -2}), -1);
  EXPECT_EQ(on_ints(Div, Int64, {kLeast, -1}), kLeast);
  EXPECT_EQ(on_ints(Mod, Int64, {kLeast, -1}), 0);
  EXPECT_EQ(on_ints(Div, UInt64, {-2, 2}), ~kLeast);
  for (const ScalarOp op : {Div, Rem, Mod}) EXPECT_EQ(on_ints(op, Int8, {5, 0}), 0);
}

TEST(ScalarOp, IntegersWrap) {
  EXPECT_EQ(on_ints(Add, Int8, {127, 1}), -128);
  EXPECT_EQ(on_ints(Abs, Int8, {-128}), -128);
  EXPECT_EQ(on_ints(Pow, UInt8, {3, 6}), 729 % 256);
  EXPECT_EQ(on_ints(Pow, Int32, {2, -1}), 0);
  EXPECT_EQ(on_ints(Pow, Int32, {-1, -3}), -1);
}

TEST(ScalarOp, LongShiftsLeaveOnlyTheSign) {
  for (const std::int64_t count : {8, 64, -1}) {
    EXPECT_EQ(on_ints(ShiftLeft, Int8, {-3, count}), 0);
    EXPECT_EQ(on_ints(ShiftRight, Int8, {-3, count}), -1);
    EXPECT_EQ(on_ints(ShiftRight, UInt8, {200, count}), 0);
  }
  EXPECT_EQ(on_ints(ShiftRight, Int8, {-5, 1}), -3);
}

TEST(ScalarOp, IntegersCompareExactly) {
  EXPECT_EQ(on_ints(Max, UInt64, {-1, 7}), -1);
  EXPECT_EQ(on_ints(Less, Int64, {1LL << 60, (1LL << 60) + 1}), 1);
  EXPECT_EQ(on_ints(Not, Bool, {1}), 0);
}

TEST(ScalarOp, NanModes) {
  for (const std::vector<double>& pair : {std::vector<double>{NAN, 2}, {2, NAN}}) {
    for (const ScalarOp op : {Min, Max}) EXPECT_TRUE(std::isnan(on_floats(op, Float32, pair)));
    for (const ScalarOp op : {MinNumber, MaxNumber}) EXPECT_EQ(on_floats(op, Float16, pair), 2);
  }
}

TEST(ScalarOp, Floats) {
  // Rounding to float64 first would land on a midpoint, and then go up to the even neighbour.
  EXPECT_EQ(on_floats(Fma, Float32, {1 + 0x1p-23, 0x1p-24 - 0x1p-47, 1 + 0x1p-23}), 1 + 0x1p-23);
  EXPECT_EQ(on_floats(Round, Float32, {2.5}), 2);
  EXPECT_EQ(on_floats(Rem, Float64, {-5.5, 2}), -1.5);
  EXPECT_EQ(on_floats(Mod, Float64, {-5.5, 2}), 0.5);
}

}  // namespace
}  // namespace tilefold
