// The rules for reductions that ONNX has no way to ask for, on generated code.

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "driver/devices.h"
#include "driver/executable.h"
#include "graph/lower.h"
#include "graph/ops.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

using graph::NanMode;
using graph::Reducer;
using graph::Ties;
using Kind = Reducer::Kind;
using Row = std::vector<float>;

constexpr std::int64_t kAnySize = -1;

/// The index that an arg-reduction finds, and the value that its plain sibling does.
structured::Program reductions(const Reducer& reducer, const std::vector<std::int64_t>& sizes,
                               const graph::Axes& axes) {
  graph::Graph graph;
  const graph::Value x = graph.add_input(
      "x", DType::Float32, mapped(sizes, [&](std::int64_t size) {
        return size == kAnySize ? graph.facts().add_dim("n", "an axis of x") : Size(size);
      }));
  const Reducer plain{reducer.kind == Kind::ArgMin ? Kind::Min : Kind::Max, reducer.nan};
  graph.add_output("at", graph::arg_reduce(x, reducer, axes, false, DType::Int32));
  graph.add_output("value", graph::reduce(x, plain, axes, false));
  return graph::lower(graph);
}

std::int64_t expected_index(const Reducer& reducer, const Row& row) {
  // Compared as pairs, so that NaN is above or below even the infinities.
  const auto merit = [&](float x) {
    if (std::isnan(x)) return std::pair(reducer.nan == NanMode::Propagate ? 1 : -1, 0.0F);
    return std::pair(0, reducer.kind == Kind::ArgMax ? x : -x);
  };
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < std::ssize(row); ++i) {
    const bool wins_ties = reducer.ties == Ties::Last && merit(row[i]).first >= 0;
    if (merit(row[i]) > merit(row[best]) || (wins_ties && merit(row[i]) == merit(row[best]))) {
      best = i;
    }
  }
  return best;
}

/// Rows of one value, with an odd one out or a tie at each end of a vector or chunk.
std::vector<Row> hard_rows(std::int64_t count) {
  std::set<std::int64_t> places;
  for (const std::int64_t end : {std::int64_t{1}, std::int64_t{8}, std::int64_t{128},
                                 std::int64_t{8192}, count / 2, count}) {
    places.insert({std::clamp<std::int64_t>(end - 1, 0, count - 1), std::min(end, count - 1)});
  }
  std::mt19937 random(1);
  std::vector<Row> rows;
  for (const float background : {NAN, 1.0F, INFINITY, -INFINITY}) {
    rows.emplace_back(count, background);
    for (const float mark : {NAN, INFINITY, -INFINITY}) {
      for (const std::int64_t place : places) {
        Row& row = rows.emplace_back(count, background);
        row[place] = mark;
        if (random() % 2 == 0) row[random() % count] = mark;
      }
    }
  }
  return rows;
}

/// Runs rows of `outer * inner` elements, laid out as [outer, rows, inner].
void check(const Reducer& reducer, const structured::Program& program, const Executable& executable,
           std::int64_t outer, std::int64_t inner) {
  SCOPED_TRACE(fmt::format("{} over [{}, rows, {}]", to_string(reducer), outer, inner));
  const std::vector<Row> rows = hard_rows(outer * inner);
  const Tensor x(DType::Float32, {outer, std::ssize(rows), inner});
  for (std::int64_t i = 0; i < x.count(); ++i) {
    const std::int64_t run = i / inner;
    x.data<float>()[i] = rows[run % rows.size()][run / rows.size() * inner + i % inner];
  }
  const auto dims = bind_dims(program.signature, {&x, 1}, length(program.facts.dim_names()));
  ASSERT_EQ(program.facts.first_failure(dims), nullptr);
  const std::vector<Tensor> outputs = executable.run({&x, 1}, dims, 3);
  ASSERT_EQ(outputs[0].type(), DType::Int32);
  for (int r = 0; r < length(rows); ++r) {
    const std::int64_t at = expected_index(reducer, rows[r]);
    const float value = outputs[1].data<float>()[r];
    ASSERT_EQ(outputs[0].data<std::int32_t>()[r], at) << "row " << r;
    ASSERT_TRUE(std::isnan(rows[r][at]) ? std::isnan(value) : value == rows[r][at]) << "row " << r;
  }
}

class Reductions : public testing::TestWithParam<Reducer> {
 protected:
  /// Each size of the model is fixed or `kAnySize`; each call gives both.
  static void check_calls(std::int64_t outer, std::int64_t inner,
                          const std::vector<std::pair<int, int>>& calls) {
    const structured::Program program = reductions(GetParam(), {outer, kAnySize, inner}, {0, 2});
    const Executable executable(program, make_backend({}));
    for (const auto& call : calls) check(GetParam(), program, executable, call.first, call.second);
  }
};

TEST_P(Reductions, AlongRows) {
  check_calls(1, kAnySize, {{1, 1}, {1, 2}, {1, 8}, {1, 19}, {1, 129}, {1, 16'400}});
}

TEST_P(Reductions, AlongShortRows) { check_calls(1, 3, {{1, 3}}); }

TEST_P(Reductions, AlongColumns) {
  check_calls(kAnySize, 1, {{1, 1}, {19, 1}, {129, 1}, {999, 1}});
}

TEST_P(Reductions, OverSeveralAxesTheIndexIsFlat) {
  check_calls(kAnySize, kAnySize, {{1, 1}, {2, 3}, {5, 19}, {3, 67}, {130, 131}, {2, 8200}});
}

INSTANTIATE_TEST_SUITE_P(Modes, Reductions,
                         testing::Values(Reducer{Kind::ArgMin, NanMode::Ignore, Ties::First},
                                         Reducer{Kind::ArgMax, NanMode::Ignore, Ties::Last},
                                         Reducer{Kind::ArgMax, NanMode::Propagate, Ties::First},
                                         Reducer{Kind::ArgMin, NanMode::Propagate, Ties::Last}));

TEST(ArgReduction, RefusesAnIndexThatItsTypeCannotHold) {
  const structured::Program program = reductions({Kind::ArgMax}, {kAnySize, kAnySize}, {0, 1});
  const auto allows = [&](std::int64_t rows, std::int64_t columns) {
    return program.facts.first_failure(std::vector{rows, columns}) == nullptr;
  };
  EXPECT_TRUE(allows(1 << 15, (1 << 16) - 1));
  EXPECT_FALSE(allows(1 << 15, (1 << 16) + 1));
  EXPECT_FALSE(allows(3, 0));
  EXPECT_THROW(reductions({Kind::ArgMax}, {1LL << 32}, {0}), Error);
}

}  // namespace
}  // namespace tilefold
