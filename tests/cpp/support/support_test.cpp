#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "support/memory.h"
#include "support/scalar.h"
#include "tilefold/error.h"

namespace tilefold {
namespace {

using enum DType;

TEST(Scalar, HalvesRoundToEvenAroundEveryMidpoint) {
  for (const DType type : {Float16, BFloat16}) {
    const std::uint64_t infinity = Scalar::highest(type).bits;
    for (std::uint64_t bits = 0; bits < infinity; ++bits) {
      const double low = Scalar{type, bits}.as_double();
      const double gap = bits + 1 < infinity ? Scalar{type, bits + 1}.as_double() - low
                                             : low - Scalar{type, bits - 1}.as_double();
      const double middle = low + gap / 2;
      ASSERT_EQ(Scalar::from_double(type, low).bits, bits);
      ASSERT_EQ(Scalar::from_double(type, -low).bits, bits | 0x8000U);
      ASSERT_EQ(Scalar::from_double(type, std::nextafter(middle, 0.0)).bits, bits);
      ASSERT_EQ(Scalar::from_double(type, middle).bits, bits + bits % 2);
      ASSERT_EQ(Scalar::from_double(type, std::nextafter(middle, INFINITY)).bits, bits + 1);
    }
    EXPECT_TRUE(std::isnan(Scalar::from_double(type, NAN).as_double()));
    EXPECT_EQ(Scalar::lowest(type).as_double(), -INFINITY);
  }
  EXPECT_EQ((Scalar{Float16, 0x7BFF}.as_double()), 65504);
  EXPECT_EQ((Scalar{Float16, 1}.as_double()), 0x1p-24);
  EXPECT_EQ((Scalar{BFloat16, 0x3FC0}.as_double()), 1.5);
}

TEST(Scalar, IntegersRoundToFloatsOnce) {
  // Each is just above a midpoint, by less than a double can tell.
  EXPECT_EQ(Scalar::from_int(Float32, (1LL << 60) + (1LL << 36) + 1).as_double(), 0x1p60 + 0x1p37);
  EXPECT_EQ(Scalar::from_int(BFloat16, -(1LL << 60) - (1LL << 52) - 1).as_double(),
            -0x1p60 - 0x1p53);
  EXPECT_EQ(Scalar::highest(UInt64).cast(Float32).as_double(), 0x1p64);
  EXPECT_EQ(Scalar::lowest(Int64).cast(Float64).as_double(), -0x1p63);
}

TEST(Scalar, FloatsTruncateAndSaturateToIntegers) {
  EXPECT_EQ(Scalar::from_double(Int8, -2.9).as_int(), -2);
  EXPECT_EQ(Scalar::from_double(Int8, 200).as_int(), 127);
  EXPECT_EQ(Scalar::from_double(UInt8, -3).as_int(), 0);
  EXPECT_EQ(Scalar::from_double(Int32, NAN).as_int(), 0);
  EXPECT_EQ(Scalar::from_double(Int64, 0x1p63).as_int(), std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(Scalar::from_double(UInt64, 0x1p63).bits, 1ULL << 63U);
  EXPECT_EQ(Scalar::from_double(Bool, 0.25).bits, 1U);
}

TEST(Scalar, IntegersWrapAndKeepEveryBit) {
  EXPECT_EQ(Scalar::from_int(Int64, (1LL << 60) + 1).cast(UInt64).bits, (1ULL << 60U) + 1);
  EXPECT_EQ(Scalar::from_int(Int8, -1).cast(UInt32).bits, 0xFFFFFFFFU);
  EXPECT_EQ(Scalar::from_int(Int32, 200).cast(Int8).as_int(), -56);
  EXPECT_EQ(Scalar::from_int(Int32, 256).cast(Bool).bits, 1U);
}

TEST(Scalar, AnyByteButZeroReadsAsTrue) {
  const std::uint8_t bytes[] = {0, 2};
  EXPECT_EQ(to_string(Scalar::read(Bool, bytes, 0)), "false");
  EXPECT_EQ(Scalar::read(Bool, bytes, 1), (Scalar{Bool, 1}));
}

TEST(Tensor, CountsItsElements) {
  EXPECT_EQ(Tensor(Float16, {2, 3}).bytes(), 12U);
  EXPECT_EQ(Tensor(Int8, {}).count(), 1);
  EXPECT_EQ(Tensor(Int8, {1LL << 40, 0}).count(), 0);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_THROW(Tensor(Float32, {2, -1}), Error);
  EXPECT_THROW(Tensor(Float32, {1LL << 40, 1LL << 40}), Error);
  EXPECT_THROW(Tensor(Float32, {1LL << 50}), Error);
}

TEST(Memory, StartsOnACacheLine) {
  for (const std::size_t bytes : {0, 1, 100, 5 << 20}) {
    const std::shared_ptr<void> memory = allocate(bytes);
    ASSERT_NE(memory, nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.get()) % kCacheLineBytes, 0U);
  }
}

}  // namespace
}  // namespace tilefold
