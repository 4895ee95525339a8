#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "routines/routine.h"
#include "support/scalar.h"
#include "tilefold/error.h"

namespace tilefold {
namespace {

using enum DType;
using Numbers = std::vector<double>;

Tensor tensor(DType type, std::vector<std::int64_t> shape, const Numbers& values) {
  Tensor result(type, std::move(shape));
  for (std::int64_t i = 0; i < result.count(); ++i) {
    Scalar::from_double(type, values.at(i)).write(result.data(), i);
  }
  return result;
}

Numbers contents(const Tensor& source) {
  Numbers values;
  for (std::int64_t i = 0; i < source.count(); ++i) {
    values.push_back(Scalar::read(source.type(), source.data(), i).as_double());
  }
  return values;
}

Numbers result_of(const Routine& routine, const std::vector<Tensor>& inputs, DType type) {
  const Tensor output(type, inputs[0].shape());
  run(routine, inputs, {&output, 1}, 3);
  return contents(output);
}

void check_top_k(const Tensor& input, std::int64_t k, bool largest) {
  const std::int64_t n = input.shape()[0];
  const std::int64_t columns = input.shape()[1];
  const std::array outputs = {Tensor(input.type(), {k, columns}), Tensor(Int64, {k, columns})};
  run(TopK{0, largest}, {&input, 1}, outputs, 3);

  const Numbers all = contents(input);
  const auto below = [](double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; };
  for (std::int64_t column = 0; column < columns; ++column) {
    std::vector<std::int64_t> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
      const double x = all[(largest ? b : a) * columns + column];
      const double y = all[(largest ? a : b) * columns + column];
      return below(x, y) || (!below(y, x) && a < b);
    });
    for (std::int64_t i = 0; i < k; ++i) {
      ASSERT_EQ(outputs[1].data<std::int64_t>()[i * columns + column], order[i]);
      ASSERT_EQ(Scalar::read(input.type(), outputs[0].data(), i * columns + column),
                Scalar::read(input.type(), input.data(), order[i] * columns + column));
    }
  }
}

TEST(TopK, AgreesWithSorting) {
  std::mt19937 random(1);
  const Numbers extremes = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
  for (int type = 0; type <= static_cast<int>(Float64); ++type) {
    for (int round = 0; round < 40; ++round) {
      const std::int64_t n = 1 + random() % 300;
      const std::int64_t columns = 1 + random() % 3;
      Numbers values(n * columns);
      for (double& value : values) {
        const bool extreme = random() % 40 < static_cast<unsigned>(round);
        value = extreme ? extremes[random() % 6] : static_cast<double>(random() % 200) - 100;
      }
      if (round == 0) std::ranges::sort(values);
      const Tensor input = tensor(static_cast<DType>(type), {n, columns}, values);
      for (const std::int64_t k : {std::int64_t{0}, std::int64_t{1}, (n + 9) / 10, n}) {
        check_top_k(input, k, true);
        check_top_k(input, k, false);
      }
    }
  }
}

TEST(Scan, RunsInEitherDirectionAlongAnyAxis) {
  for (const DType type : {Int8, UInt64, Float16, BFloat16, Float64}) {
    const Tensor x = tensor(type, {2, 3}, {1, 2, 3, 4, 5, 6});
    EXPECT_EQ(result_of(Scan{.axis = 1}, {x}, type), (Numbers{1, 3, 6, 4, 9, 15}));
    EXPECT_EQ(result_of(Scan{.axis = 0, .reverse = true}, {x}, type), (Numbers{5, 7, 9, 4, 5, 6}));
    EXPECT_EQ(result_of(Scan{Scan::Kind::Product, 1, true, true}, {x}, type),
              (Numbers{6, 3, 1, 30, 6, 1}));
  }
}

TEST(Scan, IntegersWrapAndFloatsStayAccurate) {
  EXPECT_EQ(result_of(Scan{}, {tensor(Int8, {2}, {100, 100})}, Int8), (Numbers{100, -56}));
  EXPECT_EQ(result_of(Scan{}, {tensor(Float32, {3}, {1e8, 1, -1e8})}, Float32)[2], 1);
}

TEST(Scatter, CombinesRepeatedRowsInOrder) {
  const auto scattered = [](Scatter::Kind kind, DType type, double last) {
    return result_of(Scatter{kind},
                     {tensor(type, {2, 2}, {1, 2, 3, 4}), tensor(Int64, {2}, {1, 1}),
                      tensor(type, {2, 2}, {5, 1, 2, last})},
                     type);
  };
  for (const DType type : {UInt8, Int64, Float16, Float32}) {
    EXPECT_EQ(scattered(Scatter::Kind::Replace, type, 6), (Numbers{1, 2, 2, 6}));
    EXPECT_EQ(scattered(Scatter::Kind::Add, type, 6), (Numbers{1, 2, 10, 11}));
    EXPECT_EQ(scattered(Scatter::Kind::Mul, type, 6), (Numbers{1, 2, 30, 24}));
    EXPECT_EQ(scattered(Scatter::Kind::Min, type, 6), (Numbers{1, 2, 2, 1}));
    EXPECT_EQ(scattered(Scatter::Kind::Max, type, 6), (Numbers{1, 2, 5, 6}));
  }
  EXPECT_TRUE(std::isnan(scattered(Scatter::Kind::Min, Float32, NAN)[3]));
}

TEST(CheckIndices, WrapsOnlyWhereAsked) {
  const auto checked = [](bool wrap, DType type, double index) {
    return result_of(CheckIndices{wrap}, {tensor(type, {1}, {index}), tensor(Int64, {}, {4})},
                     Int64)[0];
  };
  for (const DType type : {Int32, Int64}) {
    EXPECT_EQ(checked(false, type, 3), 3);
    EXPECT_EQ(checked(true, type, -4), 0);
    EXPECT_THROW(checked(false, type, -1), Error);
    for (const double index : {4.0, -5.0, -1e30, 1e30}) {
      EXPECT_THROW(checked(true, type, index), Error);
    }
  }
}

}  // namespace
}  // namespace tilefold
