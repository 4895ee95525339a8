// What happens as nodes are added: checks, sharing, folding and contents.

#include <limits>

#include "helpers.h"

namespace tilefold::graph {
namespace {

using Building = GraphTest;
using Contents = GraphTest;
using Names = std::vector<std::string>;

const Reducer kProduct{Reducer::Kind::Product};

NeedsSpecialization needs(const std::function<void()>& action) {
  try {
    action();
  } catch (const NeedsSpecialization& needs) {
    return needs;
  }
  return {};
}

TEST_F(Building, PrintsLiveNodesWithTheirOrigins) {
  const Value x = input("x\n", {dim("n"), 3});
  input("unused", {}, DType::Bool);
  graph.set_origin("node \"flip\" (Transpose)");
  const Value flipped = transpose(x, {1, 0});
  elementwise(ScalarOp::Exp, {flipped});
  graph.add_output("y", slice(flipped, 0, 2, 2, -1));
  prune(graph);
  EXPECT_EQ(to_string(graph),
            "%0: float32[n, 3] = input \"x\\n\"\n"
            "%1: bool[] = input \"unused\"\n"
            "# node \"flip\" (Transpose)\n"
            "%2: float32[3, n] = transpose [1, 0] (%0)\n"
            "%3: float32[2, n] = slice axis 0 start 2 step -1 (%2)\n"
            "output \"y\" = %3\n");
}

TEST_F(Building, VerifierRejectsANodeThatDisagreesWithItsOperands) {
  graph.intern({op::Elementwise{ScalarOp::Neg}, {input("x", {2}).id()}, DType::Int8, {2}});
  EXPECT_THROW(verify(graph), InternalError);
}

TEST_F(Building, MistakesNameTheNodeAndTheCause) {
  const Value x = input("x", {2, 3});
  const Value bits = input("bits", {2, 3}, DType::Bool);
  graph.set_origin("here");
  const std::vector<std::pair<std::function<void()>, std::string>> mistakes = {
      {[&] { x + bits; },
       "the operands must have one element type, but they have float32 and bool"},
      {[&] { -bits; }, "neg does not take bool elements"},
      {[&] { x + transpose(x, {1, 0}); }, "sizes that line up must be equal or 1"},
      {[&] { where(x, x, x); }, "the condition must be bool, not float32"},
      {[&] { bitcast(x, DType::Int64); }, "cannot reinterpret float32 as int64"},
      {[&] { reduce(x, {}, {-3}, false); }, "a tensor of rank 2 has no axis -3"},
      {[&] { reduce(x, {}, {1, -1}, false); }, "axis 1 is given twice"},
      {[&] { reshape(x, {4}); }, "a reshape must keep the number of elements"},
      {[&] { reshape(x, {-2, -3}); }, "a size cannot be negative, but one is -2"},
      {[&] { transpose(x, {0, 0}); }, "the permutation has axis 0 twice"},
      {[&] { broadcast_to(x, {2, 1}); }, "a size that is broadcast must be 1 or equal"},
      {[&] { concat({x, slice(x, 0, 0, 1)}, 1); }, "the pieces' sizes must be equal"},
      {[&] { contract({x}, {{0, 0}}, {0}); }, "a diagonal's sizes must be equal"},
      {[&] { top_k(x, 4, {1}); }, "k cannot be more than the axis's size"},
      {[&] { broadcast_to(like(x, 0), Shape(33, 1)); },
       "a tensor has rank 33, and the limit is 32"},
  };
  for (const auto& [mistake, text] : mistakes) {
    EXPECT_EQ(error_of(mistake).substr(0, text.size() + 6), "here: " + text);
  }
}

TEST_F(Building, EqualNodesAreShared) {
  const Value x = input("x", {dim("n")});
  EXPECT_EQ(x * like(x, 2), x * like(x, 2));
  EXPECT_NE(x * like(x, 0.0), x * like(x, -0.0));
  EXPECT_NE(x + x, x - x);
  EXPECT_NE(x, input("z", {dim("m")}));
  const Tensor weights = ramp({100, 100});
  EXPECT_EQ(constant(graph, weights), constant(graph, weights));
}

TEST_F(Building, OpsThatChangeNothingAddNothing) {
  const Size n = dim("n");
  const Value x = input("x", {n, 6});
  EXPECT_EQ(cast(x, DType::Float32), x);
  EXPECT_EQ(transpose(x, {0, -1}), x);
  EXPECT_EQ(reshape(reshape(x, {n * 2, 3}), {n, 6}), x);
  EXPECT_EQ(slice(x, 0, 0, n), x);
  EXPECT_EQ(pad(x, {0, 0}, {0, 0}, like(x, 1)), x);
  EXPECT_EQ(broadcast_to(x, {n, 6}), x);
  EXPECT_EQ(concat({slice(x, 1, 0, 0), x}, 1), x);
  EXPECT_EQ(elementwise(ScalarOp::Pow, {x, like(x, 2)}), x * x);
  EXPECT_TRUE(graph.facts().checks().empty());
}

TEST_F(Building, FoldsOnlySmallWork) {
  const Value small = constant(graph, ramp({2, 2}));
  EXPECT_EQ(numbers(*known_contents(contract({small, small}, {{0, 1}, {1, 2}}, {0, 2}))),
            (Numbers{2, 3, 6, 11}));

  const Tensor weights = ramp({10'000}, DType::Int64);
  const Value large = reshape(constant(graph, weights), {100, 100});
  EXPECT_EQ(known_contents(large)->data(), weights.data());
  const Value total = reduce(large + large, {}, {0, 1}, false);
  EXPECT_FALSE(known_contents(total));
  EXPECT_EQ(integer_contents(total), Integers{99'990'000});
}

TEST_F(Contents, ShapeArithmeticStaysSymbolic) {
  const Size b = dim("b");
  const Size n = dim("n");
  const Value shape = integers(input("x", {b, n, 12}).shape());
  const Value last_two = gather(shape, {checked_indices(integers({-2, 2}), 3, true)}, {2});
  const Value count = reduce(shape, kProduct, {0}, true);
  EXPECT_EQ(size_contents(concat({count, last_two / integers({1, 4}), integers({-1})}, 0)),
            (Shape{b * n * 12, n, 3, -1}));
  EXPECT_EQ(size_contents(slice(-shape, 0, 1, 2, -1)), (Shape{-n, -b}));
  EXPECT_EQ(integer_contents(slice(shape, 0, 2, 1)), Integers{12});

  const Value target = integers({b, -1});
  const Value is_open = elementwise(ScalarOp::Equal, {target, integers({-1})});
  EXPECT_EQ(size_contents(where(is_open, integers({1}), target)), (Shape{b, 1}));
}

TEST_F(Contents, DivisionTruncatesWhateverTheSign) {
  const Size n = dim("n");
  input("x", {n});
  const Size quotient = size_contents(integers({n - 7}) / integers({2}))[0];
  const Size rest =
      size_contents(elementwise(ScalarOp::Rem, {integers({n - 7}), integers({2})}))[0];
  for (std::int64_t value = 0; value < 12; ++value) {
    EXPECT_EQ(evaluate(quotient, Integers{value}), (value - 7) / 2);
    EXPECT_EQ(evaluate(rest, Integers{value}), (value - 7) % 2);
  }
}

TEST_F(Contents, HugeNumbersAreMovedButNotComputedWith) {
  constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max();
  const Size n = dim("n");
  input("x", {n});
  const Value ends = concat({integers({n}), integers({kHuge})}, 0);
  EXPECT_EQ(size_contents(ends), (Shape{n, kHuge}));
  EXPECT_EQ(result(ends * integers({kHuge, 2}) * integers({2}), {ramp({3})}), (Numbers{-6, -4}));
}

TEST_F(Contents, AnInt32IsASizeOnlyWhileItFits) {
  graph = Graph(Confidence::NearlyCertain);
  const Size n = dim("n");
  input("x", {n});
  const Value scaled = cast(integers({n}), DType::Int32) * integers({1 << 20}, DType::Int32);
  EXPECT_EQ(size_contents(scaled), Shape{n * (1 << 20)});
  EXPECT_EQ(graph.facts().first_failure(Integers{2047}), nullptr);
  EXPECT_NE(graph.facts().first_failure(Integers{2048}), nullptr);
}

TEST_F(Contents, SpecialisingNamesOnlyTheInputsThatMatter) {
  const Size n = dim("n");
  const Size m = dim("m");
  input("x", {n});
  input("other", {m});
  const Value axes = input("axes", {dim("k")}, DType::Int64);

  const NeedsSpecialization both = needs([&] { size_contents(axes + integers({n})); });
  EXPECT_EQ(both.contents, Names{"axes"});
  EXPECT_EQ(both.shapes, Names{"x"});
  const Value undecided = elementwise(ScalarOp::Less, {integers({m}), integers({5})});
  EXPECT_EQ(needs([&] { size_contents(undecided); }).shapes, Names{"other"});

  graph.facts().require(Relation::Equal, m, 4, "rule");
  EXPECT_EQ(fixed_size(graph, m * 2), 8);
  EXPECT_EQ(integer_contents(undecided), Integers{1});
}

TEST_F(Contents, SizesThatKeepGrowingAreFixedInstead) {
  Value x = input("x", {dim("n")});
  const auto chain = [&] {
    for (int i = 0; i < 10'000; ++i) {
      x = pad(x, {1}, {x.size(0)}, like(x, 0));
      x = slice(x, 0, 0, max(floor_div(x.size(0), 3) - 1, 0), 3);
    }
  };
  EXPECT_EQ(needs(chain).shapes, Names{"x"});
}

TEST_F(Building, ALongChainNeedsNoDeepStack) {
  Value x = input("x", {dim("n")}, DType::Int32);
  for (int i = 0; i < 20'000; ++i) x = x + like(x, 1);
  EXPECT_EQ(needs([&] { size_contents(x); }).contents, Names{"x"});
  EXPECT_EQ(result(x, {ramp({2}, DType::Int32)}), (Numbers{20'000, 20'001}));
}

}  // namespace
}  // namespace tilefold::graph
