#include "shape/facts.h"

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "shape/assumption.h"
#include "tilefold/error.h"

namespace tilefold {
namespace {

using enum Relation;
using FourDims = std::array<std::int64_t, 4>;

class FactsTest : public testing::Test {
 protected:
  void assume(std::initializer_list<const char*> texts) {
    const std::vector<NamedSize> axes{{"a", a}, {"b", b}, {"c", c}, {"d", d}};
    for (const char* text : texts) tilefold::assume(facts, text, axes);
  }
  Size known(const Size& size) const { return facts.simplify(size); }
  std::string text(const Size& size) const { return to_string(known(size), facts.dim_names()); }

  Facts facts{Confidence::Likely};
  Size a = facts.add_dim("a", "axis 1 of x"), b = facts.add_dim("b", "axis 0 of w");
  Size c = facts.add_dim("c", "c"), d = facts.add_dim("d", "d");
};

TEST_F(FactsTest, APartStandsForWhatContainsIt) {
  facts.require(Equal, a, broadcast(a, b), "rule");
  EXPECT_EQ(known(broadcast(a, b) * 2), a * 2);
  EXPECT_EQ(known(a), a);
  facts.require(Equal, c, max(c, min(c + d, 9)), "rule");
  EXPECT_EQ(known(max(c, min(c + d, 9))), c);
  facts.require(Equal, b, a, "rule");
  EXPECT_EQ(known(broadcast(a, b) + b), a * 2);
}

TEST_F(FactsTest, EqualSumsAreOneExpression) {
  facts.require(Equal, a + b, c + d, "rule");
  EXPECT_EQ(known(a + b), known(c + d));
  EXPECT_TRUE(facts.knows(AtMost, c, a + b));
  facts.require(Equal, a, c, "rule");
  EXPECT_EQ(known(d), b);
}

TEST_F(FactsTest, WhatIsNotProvedIsCheckedAndExplained) {
  facts.require(AtMost, a, a + b, "proved");
  facts.require(Equal, a, b, "they must be equal");
  ASSERT_EQ(facts.checks().size(), 1U);
  EXPECT_EQ(facts.first_failure(FourDims{4, 4}), nullptr);
  EXPECT_EQ(facts.explain(*facts.first_failure(FourDims{3, 4}), FourDims{3, 4}),
            "they must be equal, but axis 1 of x is 3 and axis 0 of w is 4");
  EXPECT_THROW(facts.require(Equal, a, b + 1, "impossible"), Error);
}

TEST_F(FactsTest, AnExpressionCarriesItsBounds) {
  assume({"a + b <= 64", "2 <= c <= a", "d == c"});
  EXPECT_TRUE(is_at_most(known(a * d), 64 * 64));
  EXPECT_TRUE(is_at_most(known(b), 62));
  EXPECT_FALSE(is_at_most(known(b), 61));
  EXPECT_EQ(known(min(d, 1)), 1);
  assume({"a <= 2"});
  EXPECT_EQ(known(c), 2);
}

TEST_F(FactsTest, AnExpressionCarriesItsDivisors) {
  assume({"a % 8 == 0", "a % 6 == 0", "(b + c) % 4 == 1", "1 <= a"});
  EXPECT_TRUE(exact_quotient(known(a * d), 24));
  EXPECT_FALSE(exact_quotient(known(a * d), 16));
  EXPECT_TRUE(exact_quotient(known(b + c + 3), 4));
  EXPECT_TRUE(is_at_most(24, known(a)));
  EXPECT_TRUE(is_nonnegative(known(b)) && is_nonnegative(known(c)));
  EXPECT_EQ(text(a * d), "a*d");
  EXPECT_EQ(text(c), "c");
  EXPECT_EQ(text(floor_div(a, 4)), "floordiv(a, 4)");
  EXPECT_EQ(text(floor_div(a, 48)), "floordiv(a, 48)");
  assume({"a // 24 == d"});
  EXPECT_EQ(text(a), "24*d");
}

TEST_F(FactsTest, AQuotientMayTurnOutExact) {
  assume({"a // 4 == b", "a % 4 == 0"});
  EXPECT_EQ(known(a), b * 4);
}

TEST_F(FactsTest, ADivisorThatMayBeZeroIsNotCancelledLater) {
  facts.require(Equal, floor_div(a, b), c, "rule");
  facts.require(Equal, a, b * d, "rule");
  constexpr FourDims kDims{0, 0, 0, 5};
  ASSERT_EQ(facts.first_failure(kDims), nullptr);
  EXPECT_EQ(evaluate(known(c), kDims), 0);
  EXPECT_EQ(evaluate(known(d), kDims), 5);
}

TEST_F(FactsTest, ADivisorMayBeUnknown) {
  assume({"a % b == 0", "b % 4 == 0"});
  EXPECT_TRUE(exact_quotient(known(a), known(b)));
  EXPECT_TRUE(exact_quotient(known(a), 4));
  EXPECT_EQ(text(a), "a");
  EXPECT_NE(facts.first_failure(FourDims{0, 0}), nullptr);
}

TEST_F(FactsTest, FactsRemoveChecks) {
  assume({"8 <= a <= 100", "b <= c", "c*d % 16 == 0"});
  const std::size_t count = facts.checks().size();
  facts.require(AtMost, 5, a, "rule");
  facts.require(AtMost, b, c + 1, "rule");
  facts.require(Divisible, c * d * a, 4, "rule");
  EXPECT_TRUE(facts.guess(AtMost, a * a, INT32_MAX));
  EXPECT_EQ(facts.checks().size(), count);
}

TEST_F(FactsTest, SizesThatAreNeverOneBroadcastWithoutAGuess) {
  assume({"2 <= a", "2 <= b"});
  const Size both = facts.broadcast(a, b, "rule");
  EXPECT_EQ(both, known(b));
  EXPECT_EQ(facts.checks().back().confidence, Confidence::Certain);
}

TEST_F(FactsTest, AGuessedRangeStaysOutOfExpressions) {
  EXPECT_TRUE(facts.guess(AtMost, a, 4));
  EXPECT_TRUE(facts.knows(AtMost, a, 5));
  EXPECT_EQ(known(a), a);
  facts.require(AtMost, a, 4, "rule");
  EXPECT_TRUE(is_at_most(known(a), 4));
}

TEST_F(FactsTest, FactsThatChaseEachOtherComeToRest) {
  assume({"a < b", "b < c", "c < a"});
  EXPECT_NE(facts.first_failure(FourDims{1, 2, 3}), nullptr);
}

}  // namespace
}  // namespace tilefold
