#include "structured/program.h"

#include <gtest/gtest.h>

#include <array>

#include "structured/evaluator.h"
#include "support/error.h"

namespace tilefold::structured {
namespace {

using enum DType;
using Role = Buffer::Role;

const Size kI = Symbol::axis(0);
const Size kJ = Symbol::axis(1);

/// y[i] = the sum over j < 3 of x[i + j - 1], with zeros outside x.
Program window_sums() {
  Program program;
  const Size n = program.facts.add_dim("n", "the length of x");
  program.signature = {{{"x", Float32, {n}}}, {{"y", Float32, {n}}}};
  program.buffers = {{Role::Input, Float32, n}, {Role::Output, Float32, n}};
  program.inputs = {0};
  program.outputs = {1};
  program.origins = {"node \"window\""};
  Nest nest{.axes = {{n}, {3, true}}, .origins = {0}};
  const Size at = kI + kJ - 1;
  const Expr x = nest.body.load({0, {{n, at}}}, Float32, {at, n - 1 - at});
  nest.stores = {{{1, {{n, kI}}}, nest.body.reduce({Reducer::Kind::Sum}, {&x, 1})[0].id()}};
  program.steps.emplace_back(std::move(nest));
  return program;
}

Nest& only_nest(Program& program) { return std::get<Nest>(program.steps[0]); }

std::vector<float> run(const Program& program, std::vector<float> x) {
  const std::int64_t n = std::ssize(x);
  const Tensor input(Float32, {n}, x.data());
  const Tensor y = evaluate(program, {&input, 1}, {&n, 1})[0];
  return {y.data<float>(), y.data<float>() + y.count()};
}

std::string complaint(const Program& program) {
  try {
    verify(program);
  } catch (const InternalError& error) {
    return error.what();
  }
  return "";
}

TEST(Evaluator, RunsAtAnySize) {
  EXPECT_EQ(run(window_sums(), {1, 2, 4, 8}), (std::vector<float>{3, 7, 14, 12}));
  EXPECT_EQ(run(window_sums(), {5}), std::vector<float>{5});
  EXPECT_EQ(run(window_sums(), {}), std::vector<float>{});
}

TEST(Evaluator, SumsInFloat64) { EXPECT_EQ(run(window_sums(), {1e8, 1, -1e8})[1], 1); }

TEST(Evaluator, GathersAndChecksEveryAccess) {
  Program program = window_sums();
  const Size n = Symbol::dim(0);
  Nest nest{.axes = {{n}}};
  const Expr index = cast(nest.body.load({0, {{n, kI}}}, Float32), Int64);
  const Expr gathered = nest.body.load({0, {{n, Symbol::node(index.id())}}}, Float32);
  nest.stores = {{{1, {{n, kI}}}, gathered.id()}};
  only_nest(program) = nest;
  EXPECT_EQ(complaint(program), "");
  EXPECT_EQ(run(program, {2, 0, 1}), (std::vector<float>{1, 2, 0}));
  EXPECT_THROW(run(program, {0, 2}), InternalError);
}

TEST(Verify, NamesTheBrokenRule) {
  const auto after = [](const std::function<void(Program&, Nest&)>& damage) {
    Program program = window_sums();
    damage(program, only_nest(program));
    return complaint(program);
  };
  const auto says = [](const std::string& message, const char* words) {
    return testing::AssertionResult(message.find(words) != std::string::npos) << message;
  };
  EXPECT_EQ(complaint(window_sums()), "");
  EXPECT_TRUE(says(after([](Program&, Nest& nest) { nest.stores[0].value = 0; }), "reduced axis"));
  EXPECT_TRUE(says(after([](Program&, Nest& nest) { nest.stores[0].access.dims[0].index = 0; }),
                   "an element twice"));
  EXPECT_TRUE(says(after([](Program&, Nest& nest) { nest.stores[0].access.buffer = 0; }),
                   "both loaded and stored"));
  EXPECT_TRUE(says(after([](Program&, Nest& nest) { nest.axes.pop_back(); }), "unknown axis"));
  EXPECT_TRUE(says(after([](Program& program, Nest&) { program.steps.clear(); }), "not been"));
}

TEST(Print, ShowsBuffersAndSteps) {
  EXPECT_EQ(to_string(window_sums()), R"(b0: float32[n] input "x" [n]
b1: float32[n] output "y" [n]

// node "window"
nest i0 < n, reduce i1 < 3 {
  %0: float32 = b0<n>[i0 + i1 - 1] if n - i0 - i1 >= 0 and i0 + i1 - 1 >= 0
  %1: float32 = reduce sum %0
  %2: float32 = part 0 of %1
  b1<n>[i0] = %2
}
)");
}

}  // namespace
}  // namespace tilefold::structured
