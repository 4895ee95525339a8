// Branches and loops, built as graphs and run by both the evaluator and generated code.

#include "../graph/helpers.h"
#include "driver/devices.h"
#include "driver/executable.h"
#include "support/containers.h"
#include "support/limits.h"

namespace tilefold::graph {
namespace {

using Results = std::vector<Numbers>;

Tensor flag(bool value) { return tensor(DType::Bool, {}, {value ? 1.0 : 0.0}); }
Tensor count(int value) { return tensor(DType::Int32, {}, {static_cast<double>(value)}); }
Value less(Value a, Value b) { return elementwise(ScalarOp::Less, {a, b}); }
Value times(Value a, Value b) { return contract({a, b}, {{0, 2}, {2, 1}}, {0, 1}); }
bool says(const std::string& text, const char* part) { return text.find(part) != text.npos; }

/// A loop with a counter of its own.
Values repeat(Value trips, Values initial, const std::function<Values(Values)>& body) {
  initial.push_back(like(trips, 0));
  Values last = loop(
      initial, [&](const Values& carried) { return less(carried.back(), trips); },
      [&](const Values& carried) {
        Values next = body({carried.begin(), carried.end() - 1});
        next.push_back(carried.back() + like(trips, 1));
        return next;
      });
  last.pop_back();
  return last;
}

/// Its graph declines all guesses, so bodies keep their own checks.
class Control : public GraphTest {
 protected:
  void compile(const Values& outputs, Poll poll = {}) {
    static const auto cache = make_backend({});
    lowered = program(outputs);
    executable = std::make_unique<Executable>(lowered, cache, std::move(poll));
  }

  /// What both ways give. They must agree, in their errors too.
  Results call(const std::vector<Tensor>& inputs) const {
    const Facts& facts = lowered.facts;
    auto dims = bind_dims(lowered.signature, inputs, length(facts.dim_names()));
    facts.choose(dims);
    if (const Check* check = facts.first_failure(dims)) throw Error(facts.explain(*check, dims));
    const Results before = mapped(inputs, numbers);
    Results expected, actual;
    const std::string error =
        error_of([&] { expected = mapped(evaluate(lowered, inputs, dims), numbers); });
    EXPECT_EQ(error_of([&] { actual = mapped(executable->run(inputs, dims, 2), numbers); }), error);
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(mapped(inputs, numbers), before);
    if (error != "no error") throw Error(error);
    return actual;
  }

  std::string failure(const std::vector<Tensor>& inputs) const {
    return error_of([&] { call(inputs); });
  }

  Value condition() { return input("c", {}, DType::Bool); }
  Value trips() { return input("trips", {}, DType::Int32); }

  structured::Program lowered;
  std::unique_ptr<Executable> executable;
};

TEST_F(Control, BranchesCaptureValuesAndGiveAnyOfThem) {
  const Value c = condition(), x = input("x", {dim("n")}), doubled = x + x;
  const Values y = if_else(
      c, [&] { return Values{doubled * x, x, doubled, like(x, 7)}; },
      [&] { return Values{-x, -x, doubled, like(x, 8)}; });
  EXPECT_EQ(y[2], doubled);
  compile(y);
  EXPECT_EQ(call({flag(true), ramp({3})}), (Results{{0, 2, 8}, {0, 1, 2}, {0, 2, 4}, {7}}));
  EXPECT_EQ(call({flag(false), ramp({2})}), (Results{{0, -1}, {0, -1}, {0, 2}, {8}}));
  EXPECT_EQ(call({flag(true), ramp({0})}), (Results{{}, {}, {}, {7}}));
}

TEST_F(Control, ConstantConditionsFoldAway) {
  const Value x = input("x", {2}), no = constant(graph, flag(false));
  const auto never = [](const auto&...) -> Values { throw Error("it was built"); };
  EXPECT_EQ(if_else(no, never, [&] { return Values{-x}; })[0], -x);
  EXPECT_EQ(loop({x}, [&](const Values&) { return no; }, never)[0], x);
}

TEST_F(Control, CarriedValuesMayBeSwappedKeptOrDuplicated) {
  const Value n = trips(), a = input("a", {2}), b = input("b", {2});
  const Values y = repeat(n, {a, b, a, a, b}, [](Values v) {
    const Value sum = v[3] + v[2];
    return Values{v[1], v[0], v[2], sum, sum};
  });
  EXPECT_EQ(y[2], a);
  compile({y[0], y[1], y[3], y[4], y[4]});
  for (int k = 0; k < 5; ++k) {
    const Numbers first{1, 2}, second{30, 40}, sum{1.0 + k, 2.0 + 2 * k};
    const Numbers last = k == 0 ? second : sum;
    EXPECT_EQ(
        call({count(k), tensor(DType::Float32, {2}, first), tensor(DType::Float32, {2}, second)}),
        (Results{k % 2 ? second : first, k % 2 ? first : second, sum, last, last}));
  }
}

TEST_F(Control, ALoopThatNeverRunsStillGivesCleanBools) {
  const Value n = trips(), x = input("x", {}, DType::Bool);
  compile(repeat(n, {x}, [](Values v) { return Values{elementwise(ScalarOp::Not, v)}; }));
  std::uint8_t byte = 2;
  const std::vector inputs{count(0), Tensor(DType::Bool, {}, &byte)};
  EXPECT_EQ(*executable->run(inputs, {}, 1, {})[0].data<std::uint8_t>(), 1);
}

TEST_F(Control, WorkOnWeightsIsDoneOnceWhetherTheyAreCapturedOrCarried) {
  constexpr int kWidth = 80;
  Tensor shift(DType::Float32, {kWidth, kWidth});
  for (int i = 0; i < kWidth * kWidth; ++i)
    shift.data<float>()[i] = i / kWidth == (i % kWidth + 1) % kWidth ? 1 : 0;
  const Value n = trips(), x = input("x", {dim("rows"), kWidth});
  const Value weights = -transpose(constant(graph, shift), {1, 0});
  compile({repeat(n, {x, weights},
                  [&](Values v) { return Values{times(times(v[0], v[1]), weights), v[1]}; })[0]});
  EXPECT_EQ(std::get<structured::Control>(lowered.steps[0]).inputs.size(), 3);
  // The loop, its condition, the two products and the counter.
  EXPECT_EQ(executable->explain({}).kernels.size(), 5);
  EXPECT_EQ(call({count(3), ramp({1, kWidth})})[0][6], 0);
  EXPECT_EQ(call({count(3), ramp({9, kWidth})})[0][kWidth + 7], kWidth + 1);
}

TEST_F(Control, OnlyTheBranchThatRunsChecksItsIndices) {
  const Value c = condition(), x = input("x", {3}), i = input("i", {}, DType::Int32);
  const auto at = [&](Value index) {
    return Values{gather(x, {checked_indices(index, 3, false)}, {})};
  };
  const Values first = if_else(c, [&] { return at(i); }, [&] { return at(like(i, 1)); });
  const Values second = if_else(c, [&] { return at(like(i, 5)); }, [&] { return at(like(i, 2)); });
  compile({first[0], second[0]});
  EXPECT_EQ(call({flag(false), ramp({3}), count(9)}), (Results{{1}, {2}}));
  EXPECT_TRUE(says(failure({flag(true), ramp({3}), count(9)}), "index 9 is out of range"));
  EXPECT_TRUE(says(failure({flag(true), ramp({3}), count(0)}), "index 5 is out of range"));
}

TEST_F(Control, OnlyTheBranchThatRunsChecksItsSizes) {
  const Value c = condition(), x = input("x", {dim("n")}), y = input("y", {dim("m")});
  compile(if_else(c, [&] { return Values{x + y}; }, [&] { return Values{-x}; }));
  EXPECT_EQ(call({flag(false), ramp({2}), ramp({3})}), (Results{{0, -1}}));
  EXPECT_EQ(call({flag(true), ramp({2}), ramp({2})}), (Results{{0, 2}}));
  EXPECT_TRUE(says(failure({flag(true), ramp({2}), ramp({3})}), "n is 2 and m is 3"));
  EXPECT_TRUE(
      says(failure({flag(true), ramp({1}), ramp({3})}), "must give equal types and shapes"));
}

TEST_F(Control, ABranchsSizesProveNothingOutsideIt) {
  const Value c = condition(), x = input("x", {dim("n")}), y = input("y", {dim("m")});
  const Value z = input("z", {dim("k")});
  const Value chosen = if_else(c, [&] { return Values{x + y}; }, [&] { return Values{y + z}; })[0];
  compile({chosen});
  EXPECT_EQ(call({flag(false), ramp({3}), ramp({2}), ramp({2})}), (Results{{0, 2}}));
  EXPECT_EQ(call({flag(true), ramp({2}), ramp({2}), ramp({3})}), (Results{{0, 2}}));
  compile({chosen + x});
  EXPECT_EQ(call({flag(false), ramp({2}), ramp({2}), ramp({1})}), (Results{{0, 2}}));
  EXPECT_EQ(call({flag(false), ramp({1}), ramp({1}), ramp({1})}), (Results{{0}}));
  EXPECT_NE(failure({flag(false), ramp({2}), ramp({3}), ramp({3})}), "no error");
  EXPECT_NE(failure({flag(false), ramp({3}), ramp({2}), ramp({2})}), "no error");
}

TEST_F(Control, ABodyThatNoSizesFitFailsOnlyIfItRuns) {
  const Value c = condition(), x = input("x", {dim("n")});
  const auto branch = [&] {
    return if_else(
        c, [&] { return Values{reduce(reshape(x, {2, 2}), {}, {0, 1}, false)}; },
        [&] { return Values{like(x, 5)}; })[0];
  };
  const Value early = branch();
  graph.facts().require(Relation::Equal, x.size(0), 3, "n must be 3");
  compile({early, branch()});
  EXPECT_EQ(call({flag(false), ramp({3})}), (Results{{5}, {5}}));
  EXPECT_TRUE(says(failure({flag(true), ramp({3})}), "n is 3"));
}

TEST_F(Control, CarriedShapesAreCheckedWhenTheBodyRuns) {
  const Value n = trips(), x = input("x", {dim("n")}), y = input("y", {dim("m")});
  compile(repeat(n, {x}, [&](const Values&) { return Values{-y}; }));
  EXPECT_EQ(call({count(0), ramp({2}), ramp({3})}), (Results{{0, 1}}));
  EXPECT_EQ(call({count(2), ramp({2}), ramp({2})}), (Results{{0, -1}}));
  EXPECT_TRUE(says(failure({count(1), ramp({2}), ramp({3})}), "must keep their types and shapes"));
}

TEST_F(Control, MistakesAreNamed) {
  const Value c = condition(), n = trips(), x = input("x", {2});
  const auto branch = [&](Value test, const Values& other) {
    return error_of([&] { if_else(test, [&] { return Values{x}; }, [&] { return other; }); });
  };
  EXPECT_TRUE(says(branch(n, {x}), "must be bool, not int32"));
  EXPECT_TRUE(says(branch(less(x, x), {x}), "must have one element"));
  EXPECT_TRUE(says(branch(c, {x, x}), "there are 1 and 2 values"));
  EXPECT_TRUE(says(branch(c, {n}), "value 0 is float32[2] and int32[]"));
  EXPECT_TRUE(says(branch(c, {concat({x, x}, 0)}), "float32[2] and float32[4]"));
  const auto use_as_structure = [&](Values v) {
    return Values{like(n, integer_contents(v[0])[0])};
  };
  EXPECT_TRUE(says(error_of([&] { repeat(n, {n}, use_as_structure); }), "cannot depend on"));
}

TEST_F(Control, NestsUpToTheLimit) {
  const Value c = condition(), n = trips(), x = input("x", {dim("n")});
  const std::function<Values(Value, int)> nest = [&](Value v, int depth) -> Values {
    if (depth == 0) return {v + x};
    if (depth % 2 == 0) return repeat(n, {v}, [&](Values w) { return nest(w[0], depth - 1); });
    return if_else(c, [&] { return nest(v + x, depth - 1); }, [&] { return Values{v}; });
  };
  compile(nest(x, kMaxNesting));
  EXPECT_EQ(call({flag(true), count(1), ramp({2})}), (Results{{0, 34}}));
  EXPECT_TRUE(says(error_of([&] { nest(x, kMaxNesting + 1); }), "limit of 64"));
}

TEST_F(Control, APollEndsAnEndlessLoopAndLeavesItUsable) {
  const Value c = condition(), x = input("x", {2});
  int polls = 0;
  compile(loop(
              {x}, [&](const Values&) { return c; }, [](const Values& v) { return Values{-v[0]}; }),
          [&] { return ++polls < 1000 ? void() : throw Error("stopped"); });
  const std::vector endless{flag(true), ramp({2})};
  EXPECT_EQ(error_of([&] { executable->run(endless, {}, 1, {}); }), "stopped");
  EXPECT_EQ(call({flag(false), ramp({2})}), (Results{{0, 1}}));
}

TEST_F(Control, EachLevelPrintsItsBodies) {
  const Value c = condition(), x = input("x", {2});
  const Values y = if_else(c, [&] { return Values{-(x * x)}; }, [&] { return Values{x}; });
  compile(y);
  graph.add_output("y", y[0]);
  prune(graph);
  EXPECT_EQ(to_string(graph), R"(%0: bool[] = input "c"
%1: float32[2] = input "x"
%2: float32[2] = if (%0, %1) then {
  %0: bool[] = operand 0
  %1: float32[2] = operand 1
  %2: float32[2] = mul (%1, %1)
  %3: float32[2] = neg (%2)
  yield %3
} else {
  %0: bool[] = operand 0
  %1: float32[2] = operand 1
  yield %1
}
output "y" = %2
)");
  EXPECT_TRUE(says(to_string(lowered), "b2<2> = if(b0<>, b1<2>) then {\n  b0: bool[1] input"));
  EXPECT_TRUE(says(executable->kernel_text(), "} else {\n  kernel over [2]"));
  const Report report = executable->explain({});
  ASSERT_EQ(report.kernels.size(), 3);
  EXPECT_EQ(report.kernels[0].stages,
            (std::vector<std::string>{"then: kernel 1", "else: kernel 2"}));
}

}  // namespace
}  // namespace tilefold::graph
