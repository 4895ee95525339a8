// Each op's lowering, judged by its results and by the steps it takes.

#include <cmath>
#include <limits>

#include "helpers.h"

namespace tilefold::graph {
namespace {

using Lower = GraphTest;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const Reducer kArgMax{Reducer::Kind::ArgMax};

TEST_F(Lower, AnUnknownSizeMayBroadcast) {
  const Value a = input("a", {dim("n")});
  const Value sum = a + input("b", {dim("m")});
  const Tensor ten = tensor(DType::Float32, {1}, {10});
  EXPECT_EQ(result(sum, {ramp({3}), ramp({3})}), (Numbers{0, 2, 4}));
  EXPECT_EQ(result(sum, {ramp({3}), ten}), (Numbers{10, 11, 12}));
  EXPECT_EQ(result(sum, {ten, ramp({2})}), (Numbers{10, 11}));
  EXPECT_EQ(result(sum, {ten, ramp({0})}), Numbers{});
  EXPECT_EQ(error_of([&] { run(sum, {ramp({3}), ramp({2})}); }),
            "sizes that line up must be equal or 1, but n is 3 and m is 2");
}

TEST_F(Lower, BroadcastingGoesOneWay) {
  const Size n = dim("n");
  const Value x = input("x", {dim("m")});
  input("target", {n});
  const Value wide = broadcast_to(x, {n});
  EXPECT_EQ(result(wide, {ramp({1}), ramp({3})}), (Numbers{0, 0, 0}));
  EXPECT_EQ(result(wide, {ramp({3}), ramp({3})}), (Numbers{0, 1, 2}));
  EXPECT_THROW(run(wide, {ramp({3}), ramp({1})}), Error);
  EXPECT_THROW(run(wide, {ramp({0}), ramp({1})}), Error);
}

TEST_F(Lower, SimplePowersHavePowsSpecialValues) {
  const Numbers bases{-kInfinity, -2, -0.0, 0, 0.25, 4, kInfinity, 1e160};
  const Value x = input("x", {std::ssize(bases)}, DType::Float64);
  for (const double exponent : {-2.0, -1.0, 0.5, 1.0, 2.0, 3.0, 4.0}) {
    const Numbers powers = result(elementwise(ScalarOp::Pow, {x, like(x, exponent)}),
                                  {tensor(DType::Float64, {std::ssize(bases)}, bases)});
    for (std::size_t i = 0; i < bases.size(); ++i) {
      SCOPED_TRACE(testing::Message() << bases[i] << " to the " << exponent);
      const double expected = std::pow(bases[i], exponent);
      ASSERT_EQ(std::isnan(powers[i]), std::isnan(expected));
      if (std::isnan(expected)) continue;
      EXPECT_DOUBLE_EQ(powers[i], expected);
      EXPECT_EQ(std::signbit(powers[i]), std::signbit(expected));
    }
  }
}

TEST_F(Lower, Reductions) {
  const Value x = input("x", {dim("a"), dim("b"), 2});
  const Tensor sums = run(reduce(x, {}, {-1, 0}, true), {ramp({2, 3, 2})});
  EXPECT_EQ(sums.shape(), (Integers{1, 3, 1}));
  EXPECT_EQ(numbers(sums), (Numbers{14, 22, 30}));
  EXPECT_EQ(result(reduce(x, {Reducer::Kind::Max}, {0, 2}, false), {ramp({0, 1, 2})}),
            Numbers{-kInfinity});
  EXPECT_EQ(
      result(reduce(cast(x, DType::Bool), {Reducer::Kind::Min}, {0, 2}, false), {ramp({1, 2, 2})}),
      (Numbers{0, 1}));
}

TEST_F(Lower, HalfTypesAccumulateInFloat32) {
  const Value x = input("x", {dim("n")}, DType::Float16);
  const Tensor ones = tensor(DType::Float16, {4096}, Numbers(4096, 1));
  EXPECT_EQ(result(reduce(x, {}, {0}, false), {ones}), Numbers{4096});
  EXPECT_EQ(result(contract({x, x}, {{0}, {0}}, {}), {ones}), Numbers{4096});
}

TEST_F(Lower, ArgReductionsGiveTheFlatIndex) {
  const Value x = input("x", {dim("a"), 2, dim("c")});
  const Tensor data = tensor(DType::Float32, {2, 2, 2}, {1, 7, 9, 2, 7, 3, 0, 9});
  EXPECT_EQ(result(arg_reduce(x, kArgMax, {2, 0}, false, DType::Int32), {data}), (Numbers{1, 0}));
  const Reducer last{.kind = Reducer::Kind::ArgMax, .ties = Ties::Last};
  const Value index = arg_reduce(x, last, {0, 2}, false, DType::Int64);
  EXPECT_EQ(result(index, {data}), (Numbers{2, 3}));
  const std::string error = error_of([&] { run(index, {ramp({0, 2, 2})}); });
  EXPECT_TRUE(error.starts_with("cannot take the arg-maximum over an empty axis")) << error;
}

TEST_F(Lower, AnIndexMustFitItsType) {
  constexpr std::int64_t kMostPositions = std::int64_t{1} << 31;
  arg_reduce(input("x", {dim("n")}), kArgMax, {0}, false, DType::Int32);
  EXPECT_EQ(graph.facts().first_failure(Integers{kMostPositions}), nullptr);
  EXPECT_NE(graph.facts().first_failure(Integers{kMostPositions + 1}), nullptr);
}

TEST_F(Lower, Contractions) {
  const Value x = input("x", {dim("n"), dim("m")});
  const std::vector inputs{ramp({2, 2})};
  EXPECT_EQ(result(contract({x, x}, {{0, 1}, {1, 2}}, {2, 0}), inputs), (Numbers{2, 6, 3, 11}));
  EXPECT_EQ(result(contract({x, x, x}, {{0, 1}, {1, 2}, {2, 3}}, {3, 0}), inputs),
            (Numbers{6, 22, 11, 39}));
  EXPECT_EQ(result(contract({x}, {{0, 0}}, {0}), inputs), (Numbers{0, 3}));
  EXPECT_EQ(result(contract({x, slice(x, 1, 1, 1)}, {{0, 1}, {0, 1}}, {0}), inputs),
            (Numbers{1, 15}));
}

TEST_F(Lower, Views) {
  const Size n = dim("n");
  const Value x = input("x", {n, 3});
  const std::vector inputs{ramp({2, 3})};
  const Value flat = reshape(transpose(x, {1, 0}), {n * 3});
  EXPECT_EQ(result(flat, inputs), (Numbers{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(result(slice(flat, 0, n * 3 - 1, n, -3), inputs), (Numbers{5, 1}));
  EXPECT_EQ(result(pad(x, {0, 1}, {1, 0}, like(x, 9)), inputs),
            (Numbers{9, 0, 1, 2, 9, 3, 4, 5, 9, 9, 9, 9}));
  EXPECT_EQ(result(windows(flat, {{.size = 2, .stride = 2, .dilation = 3, .count = n}}), inputs),
            (Numbers{0, 4, 1, 5}));
}

TEST_F(Lower, ConcatenationsOfFewAndOfManyPieces) {
  const Value x = input("x", {2, dim("n")});
  const Value column = constant(graph, tensor(DType::Float32, {2, 1}, {8, 9}));
  const Value few = concat({x, column, x}, 1);
  const Value many = concat({column, x, x, column}, -1);
  EXPECT_EQ(result(few, {ramp({2, 2})}), (Numbers{0, 1, 8, 0, 1, 2, 3, 9, 2, 3}));
  EXPECT_EQ(result(few, {ramp({2, 0})}), (Numbers{8, 9}));
  EXPECT_EQ(result(many, {ramp({2, 1})}), (Numbers{8, 0, 0, 8, 9, 1, 1, 9}));
  EXPECT_EQ(program({few}).steps.size(), 1);
  EXPECT_EQ(program({many}).steps.size(), 4);
}

TEST_F(Lower, GathersCheckTheirIndices) {
  const Size rows = dim("rows");
  const Size count = dim("count");
  const Value table = input("table", {rows, 2});
  const Value indices = checked_indices(input("i", {count, 1}, DType::Int32), rows, true);
  const Value picked = gather(table, {indices, 1}, {count, 2});
  EXPECT_EQ(result(picked, {ramp({3, 2}), tensor(DType::Int32, {2, 1}, {-1, 1})}),
            (Numbers{4, 5, 2, 3}));
  EXPECT_THROW(run(picked, {ramp({3, 2}), tensor(DType::Int32, {1, 1}, {3})}), Error);
}

TEST_F(Lower, IndicesThatAreKnownNeedNoCall) {
  const Size n = dim("n");
  const Value x = input("x", {n});
  const Value positions = iota(graph, n);
  EXPECT_EQ(checked_indices(positions, n, true), positions);
  const Value best = arg_reduce(x, kArgMax, {0}, true, DType::Int64);
  EXPECT_EQ(checked_indices(best, n, true), best);
  EXPECT_NE(checked_indices(positions, n - 1, true), positions);

  const Value ends = gather(x, {checked_indices(integers({1, -3}), n, true)}, {2});
  EXPECT_EQ(result(ends, {ramp({5})}), (Numbers{1, 2}));
  EXPECT_EQ(result(ends, {ramp({3})}), (Numbers{1, 0}));
  EXPECT_THROW(run(ends, {ramp({2})}), Error);
}

TEST_F(Lower, Routines) {
  const Value x = input("x", {dim("n")});
  const std::vector inputs{tensor(DType::Float32, {3}, {5, 9, 7})};
  const auto [values, indices] = top_k(x, 2, {.axis = -1});
  EXPECT_EQ(result(values, inputs), (Numbers{9, 7}));
  EXPECT_EQ(result(indices, inputs), (Numbers{1, 2}));
  EXPECT_EQ(program({values, indices}).steps.size(), 1);
  EXPECT_EQ(result(scan(x, {.reverse = true}), inputs), (Numbers{21, 16, 7}));
  const Value rows = reshape(x, {x.size(0), 1});
  EXPECT_EQ(result(scatter(rows, indices, reshape(values, {2, 1}), Scatter::Kind::Add), inputs),
            (Numbers{5, 18, 14}));
}

TEST_F(Lower, EachOutputHasItsOwnBuffer) {
  const Value x = input("x", {2, 2});
  const Value doubled = x + x;
  const structured::Program lowered = program({x, like(x, 3), doubled, reshape(doubled, {4})});
  const std::vector<Tensor> outputs = evaluate(lowered, std::vector{ramp({2, 2})}, {});
  EXPECT_EQ(lowered.steps.size(), 4);
  EXPECT_EQ(numbers(outputs[0]), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(numbers(outputs[1]), Numbers{3});
  EXPECT_EQ(numbers(outputs[2]), (Numbers{0, 2, 4, 6}));
  EXPECT_EQ(numbers(outputs[3]), (Numbers{0, 2, 4, 6}));
  EXPECT_EQ(outputs[3].shape(), Integers{4});
}

TEST_F(Lower, ASplatNeedsNoBuffer) {
  const Value x = input("x", {3});
  EXPECT_EQ(program({x * constant(graph, tensor(DType::Float32, {3}, {2, 2, 2}))}).buffers.size(),
            2);
}

}  // namespace
}  // namespace tilefold::graph
