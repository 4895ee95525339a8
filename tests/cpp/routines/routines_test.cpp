#include <gtest/gtest.h>

#include <cmath>

#include "routines/routine.h"
#include "support/scalar.h"
#include "tilefold/error.h"

namespace tilefold {
namespace {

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

TEST(Scan, RunsInEitherDirectionAlongAnyAxis) {
  for (const DType type :
       {DType::Int8, DType::UInt64, DType::Float16, DType::BFloat16, DType::Float64}) {
    const Tensor x = tensor(type, {2, 3}, {1, 2, 3, 4, 5, 6});
    EXPECT_EQ(result_of(Scan{.axis = 1}, {x}, type), (Numbers{1, 3, 6, 4, 9, 15}));
    EXPECT_EQ(result_of(Scan{.axis = 0, .reverse = true}, {x}, type), (Numbers{5, 7, 9, 4, 5, 6}));
    EXPECT_EQ(result_of(Scan{Scan::Kind::Product, 1, true, true}, {x}, type),
              (Numbers{6, 3, 1, 30, 6, 1}));
  }
}

TEST(Scan, IntegersWrapAndFloatsStayAccurate) {
  EXPECT_EQ(result_of(Scan{}, {tensor(DType::Int8, {2}, {100, 100})}, DType::Int8),
            (Numbers{100, -56}));
  EXPECT_EQ(result_of(Scan{}, {tensor(DType::Float32, {3}, {1e8, 1, -1e8})}, DType::Float32)[2], 1);
}

TEST(Scatter, CombinesRepeatedRowsInOrder) {
  const auto scattered = [](Scatter::Kind kind, DType type, double last) {
    return result_of(Scatter{kind},
                     {tensor(type, {2, 2}, {1, 2, 3, 4}), tensor(DType::Int64, {2}, {1, 1}),
                      tensor(type, {2, 2}, {5, 1, 2, last})},
                     type);
  };
  for (const DType type : {DType::UInt8, DType::Int64, DType::Float16, DType::Float32}) {
    EXPECT_EQ(scattered(Scatter::Kind::Replace, type, 6), (Numbers{1, 2, 2, 6}));
    EXPECT_EQ(scattered(Scatter::Kind::Add, type, 6), (Numbers{1, 2, 10, 11}));
    EXPECT_EQ(scattered(Scatter::Kind::Mul, type, 6), (Numbers{1, 2, 30, 24}));
    EXPECT_EQ(scattered(Scatter::Kind::Min, type, 6), (Numbers{1, 2, 2, 1}));
    EXPECT_EQ(scattered(Scatter::Kind::Max, type, 6), (Numbers{1, 2, 5, 6}));
  }
  EXPECT_TRUE(std::isnan(scattered(Scatter::Kind::Min, DType::Float32, NAN)[3]));
}

TEST(CheckIndices, WrapsOnlyWhereAsked) {
  const auto checked = [](bool wrap, DType type, double index) {
    return result_of(CheckIndices{wrap},
                     {tensor(type, {1}, {index}), tensor(DType::Int64, {}, {4})}, DType::Int64)[0];
  };
  for (const DType type : {DType::Int32, DType::Int64}) {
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
