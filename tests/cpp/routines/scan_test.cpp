#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "routines/implementation.h"
#include "routines/scanners.h"

namespace tilefold {
namespace {

/// Floats are of one magnitude, from subnormal to near overflow, or any bits at all.
template <typename T>
void fill(const Tensor& tensor, std::mt19937_64& random) {
  const bool any_bits = random() % 4 == 0;
  const int range = std::is_same_v<T, Float16> ? 26 : 136;
  const int exponent = random() % 2 == 0 ? 0 : static_cast<int>(random() % (2 * range)) - range;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const std::uint64_t bits = random() % 50 == 0 ? 0 : random();
    std::memcpy(tensor.data<T>() + i, &bits, sizeof(T));
    if constexpr (std::is_floating_point_v<Widened<T>>) {
      const double value = std::ldexp(std::uniform_real_distribution(-2.0, 2.0)(random), exponent);
      if (!any_bits) tensor.data<T>()[i] = narrow<T>(value);
    }
  }
}

template <typename T>
bool is_scan(const Scan& options, const Tensor& input, const Tensor& output) {
  using Running = routines::Total<Widened<T>>;
  const auto [outer, length, inner] = routines::around_axis(input, options.axis);
  for (std::int64_t line = 0; line < outer * inner; ++line) {
    Running total = options.kind == Scan::Kind::Sum ? 0 : 1;
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t row = line / inner * length + (options.reverse ? length - 1 - i : i);
      const std::int64_t at = row * inner + line % inner;
      const Running before = total;
      const auto element = static_cast<Running>(+widen(input.data<T>()[at]));
      total = options.kind == Scan::Kind::Sum ? total + element : total * element;
      const T expected = narrow<T>(options.exclusive ? before : total);
      const T actual = output.data<T>()[at];
      const bool both_nan = std::isnan(widen(expected)) && std::isnan(widen(actual));
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the sign of zero counts.
      if (!both_nan && std::memcmp(&expected, &actual, sizeof(T)) != 0) return false;
    }
  }
  return true;
}

TEST(Scan, AgreesWithAPlainLoopBitForBit) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1300; ++round) {
    const auto type = static_cast<DType>(round % (static_cast<int>(DType::Float64) + 1));
    const Scan options{static_cast<Scan::Kind>(random() % 2), 1, random() % 2 == 0,
                       random() % 2 == 0};
    const std::int64_t inner = 1 + random() % std::array{1, 12, 80, 4500}[round % 4];
    const std::int64_t length = 1 + random() % (3 + 600 / inner), outer = 1 + random() % 9;
    const Tensor input(type, {outer, length, inner});
    const Tensor output(type, input.shape()), portable(type, input.shape());
    with_element_type(type, [&]<typename T>(T) {
      fill<T>(input, random);
      run(options, {&input, 1}, {&output, 1}, 1 + round % 5);
      ASSERT_TRUE(is_scan<T>(options, input, output)) << "round " << round;

      const routines::Scanners scanners = routines::baseline::scanners(type, options.kind);
      const bool is_strip = outer == 1 && inner <= routines::kWidestStrip;
      (is_strip ? scanners.side_by_side : scanners.apart)(
          {input.data(), portable.data(), length, inner, options.exclusive, options.reverse}, 0,
          outer * inner);
      ASSERT_TRUE(is_scan<T>(options, input, portable)) << "round " << round;
    });
  }
}

}  // namespace
}  // namespace tilefold
