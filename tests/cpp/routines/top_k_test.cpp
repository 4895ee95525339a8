#include "routines/top_k.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "routines/routine.h"
#include "routines/selectors.h"
#include "support/element.h"

namespace tilefold {
namespace {

using Random = std::mt19937_64;
using Indices = std::vector<std::int64_t>;

constexpr int kTypes = static_cast<int>(DType::Float64) + 1;

enum class Pattern { AnyBits, Uniform, Rising, Falling, Equal, FewValues, Extremes, Sawtooth };
constexpr int kPatterns = static_cast<int>(Pattern::Sawtooth) + 1;

/// From 1 to `most`, each order of magnitude as likely as the next.
std::int64_t up_to(std::int64_t most, Random& random) {
  const double exponent = std::uniform_real_distribution(0.0, std::log(most + 1.0))(random);
  return std::min(most, static_cast<std::int64_t>(std::exp(exponent)));
}

template <typename T>
bool is_below(T x, T y) {
  return std::isnan(widen(y)) ? !std::isnan(widen(x)) : widen(x) < widen(y);
}

template <typename T>
void fill(T* elements, std::int64_t count, Pattern pattern, Random& random) {
  const auto from_bits = [](std::uint64_t bits) {
    T element;
    std::memcpy(&element, &bits, sizeof element);
    return element;
  };
  const std::uint64_t sign = 1ULL << (8 * sizeof(T) - 1);
  std::vector<T> extremes = {from_bits(0), from_bits(sign), from_bits(sign - 1), from_bits(~0ULL)};
  if constexpr (std::is_floating_point_v<Widened<T>>) {
    for (const float value : {INFINITY, -INFINITY, NAN}) extremes.push_back(narrow<T>(value));
  }
  std::ranges::shuffle(extremes, random);
  const std::int64_t rarity = up_to(count, random), period = up_to(count, random);
  for (std::int64_t i = 0; i < count; ++i) {
    switch (pattern) {
      case Pattern::AnyBits: elements[i] = from_bits(random()); break;
      case Pattern::Equal: elements[i] = extremes[0]; break;
      case Pattern::FewValues: elements[i] = extremes[random() % rarity == 0 ? 1 : 0]; break;
      case Pattern::Sawtooth: elements[i] = narrow<T>(i % period); break;
      default: elements[i] = narrow<T>(static_cast<int>(random() % 60'000) - 30'000);
    }
    if (pattern == Pattern::Extremes && random() % rarity == 0) {
      elements[i] = extremes[random() % extremes.size()];
    }
  }
  if (pattern == Pattern::Rising || pattern == Pattern::Falling) {
    std::sort(elements, elements + count, is_below<T>);
  }
  if (pattern == Pattern::Falling) std::reverse(elements, elements + count);
}

Tensor sample(DType type, std::vector<std::int64_t> shape, Random& random) {
  Tensor tensor(type, std::move(shape));
  const auto pattern = static_cast<Pattern>(random() % kPatterns);
  with_element_type(
      type, [&]<typename T>(T) { fill(tensor.data<T>(), tensor.count(), pattern, random); });
  return tensor;
}

/// Some elements of a tensor, evenly spaced.
struct Line {
  std::int64_t first, stride, length;
};

/// Whether the results at `best` are what a stable sort of `row` starts with, bit for bit.
bool is_top_k(const Tensor& input, Line row, bool largest, const Tensor& values,
              const Tensor& indices, Line best) {
  std::vector<long double> numbers(row.length);
  with_element_type(input.type(), [&]<typename T>(T) {
    for (std::int64_t i = 0; i < row.length; ++i) {
      numbers[i] = widen(input.data<T>()[row.first + i * row.stride]);
    }
  });
  Indices order(row.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
    const long double x = numbers[largest ? b : a], y = numbers[largest ? a : b];
    return is_below(x, y) || (!is_below(y, x) && a < b);
  });
  const int width = size_of(input.type());
  for (std::int64_t i = 0; i < best.length; ++i) {
    const std::int64_t at = best.first + i * best.stride;
    std::uint64_t expected = 0, actual = 0;
    std::memcpy(&expected, input.data<char>() + (row.first + order[i] * row.stride) * width, width);
    std::memcpy(&actual, values.data<char>() + at * width, width);
    if (input.type() == DType::Bool) expected = expected != 0 ? 1 : 0;
    if (indices.data<std::int64_t>()[at] != order[i] || actual != expected) return false;
  }
  return true;
}

void check_offers(routines::Offer (*offer_function)(DType, bool), int rounds, std::int64_t shortest,
                  std::int64_t longest) {
  Random random(longest);
  for (int round = 0; round < rounds; ++round) {
    const auto type = static_cast<DType>(round % kTypes);
    const bool largest = random() % 2 == 0;
    const std::int64_t length = shortest + up_to(longest - shortest, random);
    const std::int64_t k = up_to(length, random), piece = up_to(2 * length, random);
    const Tensor row = sample(type, {length}, random);
    const Tensor values(type, {k}), indices(DType::Int64, {k});
    const auto holds_best_before = [&](std::int64_t end) {
      return is_top_k(row, {0, 1, end}, largest, values, indices, {0, 1, std::min(k, end)});
    };
    const std::int64_t midway = random() % length;
    for (std::int64_t begin = 0, end = 0; begin < length; begin = end) {
      end = std::min<std::int64_t>(length, begin + random() % (piece + k / 8 + 1));
      offer_function(type, largest)(row.data<char>() + begin * size_of(type), begin, end, k,
                                    values.data(), indices.data<std::int64_t>());
      if (begin <= midway && midway < end) {
        ASSERT_TRUE(holds_best_before(end)) << "round " << round;
      }
    }
    ASSERT_TRUE(holds_best_before(length)) << "round " << round;
  }
}

TEST(Offer, AgreesWithAStableSortHoweverTheRowIsCut) {
  check_offers(routines::offer_function, 2000, 0, 10'000);
  check_offers(routines::offer_function, kTypes, 100'000, 300'000);
}

TEST(Offer, AgreesWithAStableSortOnAnyProcessor) {
  check_offers(
      [](DType type, bool largest) { return routines::baseline::selectors(type, largest).offer; },
      2000, 0, 9'000);
}

TEST(TopK, DoesShortRowsOnAnyProcessor) {
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    const auto type = static_cast<DType>(round % kTypes);
    const bool largest = round % 2 == 0;
    const std::int64_t length = up_to(routines::kLongestShortRow, random);
    const std::int64_t inner = up_to(40, random), k = up_to(length, random);
    const Tensor input = sample(type, {length, inner}, random);
    const Tensor values(type, {k, inner}), indices(DType::Int64, {k, inner});
    const routines::Rows rows{input.data(), values.data(), indices.data<std::int64_t>(),
                              length,       inner,         k};
    routines::baseline::selectors(type, largest).short_rows(rows, 0, inner);
    for (std::int64_t i = 0; i < inner; ++i) {
      ASSERT_TRUE(is_top_k(input, {i, inner, length}, largest, values, indices, {i, inner, k}))
          << "round " << round;
    }
  }
}

void check_routine(DType type, std::int64_t outer, std::int64_t length, std::int64_t inner,
                   std::int64_t k, int threads, Random& random) {
  const bool largest = random() % 2 == 0;
  const Tensor input = sample(type, {outer, length, inner}, random);
  const std::array outputs = {Tensor(type, {outer, k, inner}),
                              Tensor(DType::Int64, {outer, k, inner})};
  run(TopK{1, largest}, {&input, 1}, outputs, threads);
  for (std::int64_t o = 0; o < outer; ++o) {
    for (std::int64_t i = 0; i < inner; ++i) {
      ASSERT_TRUE(is_top_k(input, {o * length * inner + i, inner, length}, largest, outputs[0],
                           outputs[1], {o * k * inner + i, inner, k}))
          << name(type) << " [" << outer << ", " << length << ", " << inner << "], k " << k;
    }
  }
}

TEST(TopK, AgreesWithAStableSortAlongAnyAxis) {
  Random random(1);
  for (int round = 0; round < 1500; ++round) {
    const std::int64_t length = up_to(5000, random);
    const std::int64_t inner = round % 2 == 0 ? 1 : up_to(2 + 20'000 / length, random);
    const std::int64_t outer = up_to(1 + 5000 / (length * inner), random);
    const std::int64_t k = round % 5 == 0 ? length : up_to(length + 1, random) - 1;
    check_routine(static_cast<DType>(round % kTypes), outer, length, inner, k, 3, random);
  }
}

TEST(TopK, TakesARowOfSeveralSegments) {
  Random random(4);
  for (const DType type : {DType::Float32, DType::Float64, DType::Int64}) {
    check_routine(type, 1, 300'000, 1, 50, 1, random);
  }
}

TEST(TopK, SharesLongRowsAmongThreads) {
  Random random(2);
  for (int round = 0; round < kTypes; ++round) {
    const std::int64_t length = 140'000 + random() % 100'000;
    const std::int64_t k = round % 4 == 0 ? length : up_to(length, random);
    check_routine(static_cast<DType>(round), 1, length, 1 + round % 3 / 2, k, 2 + round % 7,
                  random);
  }
}

}  // namespace
}  // namespace tilefold
