#include "shape/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "shape/facts.h"
#include "shape/integers.h"
#include "tilefold/error.h"

namespace tilefold {
namespace {

using Dims = std::array<std::int64_t, 3>;

/// An expression, and its value worked out without any simplification.
struct Sample {
  Size size;
  std::int64_t value;
};

Sample random_sample(std::mt19937& random, const Dims& dims, int depth) {
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  if (depth == 0) {
    const int choice = pick(14);
    return choice < 6 ? Sample{Symbol::dim(choice % 3), dims[choice % 3]}
                      : Sample{choice - 9, choice - 9};
  }
  const auto [a, x] = random_sample(random, dims, depth - 1);
  const auto [b, y] = random_sample(random, dims, pick(depth));
  const int divisor = 2 + pick(5);
  switch (pick(7)) {
    case 0: return {a + b, x + y};
    case 1: return {a - b, x - y};
    case 2: return {a * b, x * y};
    case 3: return {min(a, b), std::min(x, y)};
    case 4: return {max(a, b), std::max(x, y)};
    case 5: return {floor_div(a, divisor), floored_quotient(x, divisor)};
    default: return y == 0 ? Sample{a, x} : Sample{floor_div(a, b), floored_quotient(x, y)};
  }
}

TEST(Size, SimplificationAndProofsHoldOnRandomValues) {
  std::mt19937 random(1);
  int proofs = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Dims dims;
    for (std::int64_t& dim : dims) dim = static_cast<std::int64_t>(random() % 9);
    const auto [size, value] = random_sample(random, dims, 4);
    ASSERT_EQ(evaluate(size, dims), value) << to_string(size);
    if (!is_nonnegative(size)) continue;
    ++proofs;
    ASSERT_GE(value, 0) << to_string(size);
  }
  EXPECT_GT(proofs, 1000);
}

TEST(Size, IsCanonical) {
  const Size a = Symbol::dim(0);
  const Size b = Symbol::dim(1);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(floor_div(floor_div(a + 1, 2) + 1, 2), floor_div(a + 3, 4));
  EXPECT_EQ(exact_quotient((a + 1) * b * 6, a * 2 + 2), b * 3);
  EXPECT_EQ(exact_quotient(a * b + 1, a), std::nullopt);
  EXPECT_EQ(min(min(a, 512), a), min(a, 512));
  EXPECT_EQ(to_string(a * b * 2 - b + 1), "2*s0*s1 - s1 + 1");
}

TEST(Size, OverflowIsAnError) { EXPECT_THROW(Size(INT64_MAX) + 1, Error); }

TEST(Facts, APartStandsForWhatContainsIt) {
  Facts facts;
  const Size n = facts.add_dim("n", "n");
  const Size m = facts.add_dim("m", "m");
  facts.require(Relation::Equal, broadcast(n, m), n, "rule");
  EXPECT_EQ(facts.simplify(broadcast(n, m) * 2), n * 2);
  facts.require(Relation::Equal, m, n, "rule");
  EXPECT_EQ(facts.simplify(broadcast(n, m) + m), n * 2);
}

TEST(Facts, WhatIsNotProvedIsCheckedAndExplained) {
  Facts facts;
  const Size n = facts.add_dim("n", "axis 1 of x");
  const Size m = facts.add_dim("m", "axis 0 of w");
  facts.require(Relation::AtMost, n, n + m, "proved");
  facts.require(Relation::Equal, n, m, "they must be equal");
  ASSERT_EQ(facts.checks().size(), 1U);
  EXPECT_EQ(facts.first_failure(Dims{4, 4}), nullptr);
  EXPECT_EQ(facts.explain(*facts.first_failure(Dims{3, 4}), Dims{3, 4}),
            "they must be equal, but axis 1 of x is 3 and axis 0 of w is 4");
  EXPECT_THROW(facts.require(Relation::Equal, n, m + 1, "impossible"), Error);
}

}  // namespace
}  // namespace tilefold
