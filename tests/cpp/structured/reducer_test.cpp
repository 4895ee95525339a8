#include "structured/reducer.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "structured/evaluator.h"
#include "support/containers.h"

namespace tilefold::structured {
namespace {

using State = std::vector<Scalar>;

/// `combine` or `accumulate` as a function of two states.
auto as_function(decltype(combine)* build, const Reducer& reducer, DType type) {
  Formula formula;
  const std::array a = {formula.body.argument(0, type), formula.body.argument(1, DType::Int32)};
  const std::array b = {formula.body.argument(2, type), formula.body.argument(3, DType::Int32)};
  formula.results = mapped(build(reducer, a, b), [](Expr part) { return part.id(); });
  return [formula](const State& first, const State& second) {
    return evaluate(formula, std::array{first[0], first[1], second[0], second[1]});
  };
}

int expected_index(const Reducer& reducer, const std::vector<double>& row) {
  std::vector<int> winners;
  for (int i = 0; i < length(row); ++i) {
    if (std::isnan(row[i]) && reducer.nan == NanMode::Propagate) winners.push_back(i);
  }
  const bool nan_wins = !winners.empty();
  for (int i = 0; i < length(row) && !nan_wins; ++i) {
    const auto better = [&](double x) {
      return reducer.kind == Reducer::Kind::ArgMin ? x < row[i] : x > row[i];
    };
    if (!std::isnan(row[i]) && std::ranges::none_of(row, better)) winners.push_back(i);
  }
  if (winners.empty()) return 0;
  return reducer.ties == Ties::First ? winners.front() : winners.back();
}

void check_all_rows_of_three(const Reducer& reducer, DType type) {
  const auto merge = as_function(combine, reducer, type);
  const auto step = as_function(accumulate, reducer, type);
  const State none = identity(reducer, std::array{type, DType::Int32});
  const std::array<double, 6> values = {NAN, -INFINITY, -0.0, 0.0, 1, INFINITY};
  for (int code = 0; code < 6 * 6 * 6; ++code) {
    std::vector<State> states;
    std::vector<double> row;
    for (const int digit : {code % 6, code / 6 % 6, code / 36}) {
      const Scalar value = Scalar::from_double(type, values[digit]);
      states.push_back({value, Scalar::from_int(DType::Int32, length(row))});
      row.push_back(value.as_double());
    }
    SCOPED_TRACE(to_string(reducer) + " of " + testing::PrintToString(row));
    const int expected = expected_index(reducer, row);
    ASSERT_EQ(step(step(step(none, states[0]), states[1]), states[2])[1].as_int(), expected);

    std::array order = {0, 1, 2};
    do {
      const auto& [a, b, c] = order;
      ASSERT_EQ(merge(merge(states[a], none), merge(states[b], states[c]))[1].as_int(), expected);
      ASSERT_EQ(
          merge(merge(none, step(none, states[a])), merge(states[b], step(none, states[c])))[1]
              .as_int(),
          expected);
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(Reducer, ArgReductionsAreRightInAnyOrder) {
  for (const auto kind : {Reducer::Kind::ArgMin, Reducer::Kind::ArgMax}) {
    for (const NanMode nan : {NanMode::Propagate, NanMode::Ignore}) {
      for (const Ties ties : {Ties::First, Ties::Last}) {
        for (const DType type : {DType::Float32, DType::Int8, DType::UInt64, DType::Bool}) {
          check_all_rows_of_three({kind, nan, ties}, type);
        }
      }
    }
  }
}

TEST(Reducer, Identities) {
  const auto of = [](Reducer reducer, DType type) {
    return identity(reducer, {&type, 1})[0].as_double();
  };
  EXPECT_EQ(of({Reducer::Kind::Product}, DType::Int8), 1);
  EXPECT_EQ(of({Reducer::Kind::Max}, DType::Float32), -INFINITY);
  EXPECT_EQ(of({Reducer::Kind::Min}, DType::Bool), 1);
  EXPECT_EQ(of({Reducer::Kind::Max, NanMode::Ignore}, DType::Int8), -128);
  EXPECT_TRUE(std::isnan(of({Reducer::Kind::Max, NanMode::Ignore}, DType::Float32)));
}

}  // namespace
}  // namespace tilefold::structured
