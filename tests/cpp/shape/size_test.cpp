#include "shape/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "shape/broadcast.h"
#include "shape/exact.h"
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

/// Random values for the symbols, and random expressions and true facts about them.
class World {
 public:
  explicit World(int seed) : random_(seed) {
    for (std::int64_t& dim : dims) {
      dim = pick(2) == 0 ? pick(4) : pick(7) * (1 + pick(4));
      symbols_.push_back(facts.add_dim(std::string(1, 'a' + symbols_.size()), ""));
    }
  }

  int pick(int count) { return static_cast<int>(random_() % count); }

  Sample sample(int depth) {
    if (depth == 0) {
      const int choice = pick(16);
      if (choice >= 9) return {choice - 11, choice - 11};
      const Size& symbol = symbols_[choice % 3];
      return {pick(2) == 0 ? symbol : facts.simplify(symbol), dims[choice % 3]};
    }
    const auto [a, x] = sample(depth - 1);
    const auto [b, y] = sample(pick(depth));
    const int divisor = pick(8) == 0 ? -pick(4) : 2 + pick(7);
    switch (pick(13)) {
      case 0: return {a - b, x - y};
      case 1: return {a * b, x * y};
      case 2: return {min(a, b), std::min(x, y)};
      case 3: return {max(a, b), std::max(x, y)};
      case 4: return {floor_div(a, divisor), floored_quotient(x, divisor)};
      case 5: return {ceil_div(a, divisor), -floored_quotient(-x, divisor)};
      case 6: return {floor_mod(a, divisor), x - floored_quotient(x, divisor) * divisor};
      case 7: return {a * divisor, x * divisor};
      case 8: return y == 0 ? Sample{a, x} : Sample{floor_div(a, b), floored_quotient(x, y)};
      case 9:
        if (!holds(Relation::Divisible, x, y)) return {a, x};
        learn(Relation::Divisible, a, b);
        return {exact_div(a, b), x / y};
      case 10:
        if (!holds(Relation::Broadcastable, x, y)) return {a, x};
        learn(Relation::Broadcastable, a, b);
        if (pick(2) == 0)
          return {broadcast_stride(a) * broadcast_stride(broadcast(a, b)), x > 1 ? 1 : 0};
        return {broadcast(a, b), x == 1 ? y : x};
      default: return {a + b, x + y};
    }
  }

  void learn_something() {
    const auto [a, x] = sample(pick(3));
    const auto [b, y] = sample(pick(2));
    const int divisor = 2 + pick(7);
    switch (pick(6)) {
      case 0: return learn(Relation::Equal, a, b + (x - y));
      case 1: return learn(Relation::AtMost, a, b + (x - y + pick(4)));
      case 2: return learn(Relation::AtMost, x - pick(4), a);
      case 3: return learn(Relation::Divisible, a - x % divisor, divisor);
      default:
        for (const Relation relation : {Relation::Divisible, Relation::Broadcastable}) {
          if (holds(relation, x, y)) learn(relation, a, b);
        }
    }
  }

  std::string checks() const {
    std::string text;
    for (const Check& check : facts.checks()) text += to_string(check) + "; ";
    return text;
  }

  Dims dims{};
  Facts facts{Confidence::Likely};

 private:
  void learn(Relation relation, const Size& a, const Size& b) {
    if (pick(4) > 0) return facts.require(relation, a, b, "it is true");
    EXPECT_TRUE(facts.guess(relation, a, b));
  }

  std::mt19937 random_;
  Shape symbols_;
};

/// Tries each way to rewrite or question two expressions, and counts the questions answered.
void try_rules(const World& world, const Sample& first, const Sample& second, int& proofs) {
  const auto value = [&](const Size& size) { return evaluate(size, world.dims); };
  const auto proves = [&](bool is_proved, bool is_true) {
    proofs += is_proved ? 1 : 0;
    return !is_proved || is_true;
  };
  const Size a = world.facts.simplify(first.size), b = world.facts.simplify(second.size);
  const std::int64_t x = first.value, y = second.value;
  ASSERT_EQ(value(first.size), x);
  ASSERT_EQ(value(a), x);
  ASSERT_EQ(value(cancelled(a)), x);
  ASSERT_GT(value(denominator(a)), 0);
  ASSERT_EQ(substitute(a, [&](Symbol symbol) { return world.dims[symbol.id]; }), x);
  ASSERT_TRUE(proves(is_nonnegative(a), x >= 0));
  ASSERT_TRUE(proves(is_at_most(a, b), x <= y));
  ASSERT_FALSE(is_at_most(a, x - 1) || is_at_most(x + 1, a));
  const std::optional<Size> quotient = exact_quotient(a, b);
  ASSERT_TRUE(proves(quotient.has_value(), value(quotient.value_or(0)) * y == x));
  for (const Relation relation :
       {Relation::Equal, Relation::AtMost, Relation::Broadcastable, Relation::Divisible}) {
    ASSERT_TRUE(proves(world.facts.knows(relation, a, b), holds(relation, x, y)));
  }
}

TEST(Size, EveryRuleHoldsOnRandomValues) {
  int proofs = 0;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (int count = 0; count < 6; ++count) {
      const Sample first = world.sample(world.pick(5)), second = world.sample(world.pick(2));
      ASSERT_NO_FATAL_FAILURE(try_rules(world, first, second, proofs))
          << to_string(first.size) << " and " << to_string(second.size);
      world.learn_something();
      ASSERT_EQ(world.facts.first_failure(world.dims), nullptr);
    }
  }
  EXPECT_GT(proofs, 2000);
}

// The test above shows that nothing false is concluded where the facts hold. This one shows that
// the checks let no other call through.
TEST(Size, SimplificationHoldsWhereverTheChecksPass) {
  int admitted = 0;
  for (int seed = 0; seed < 400; ++seed) {
    World world(seed);
    for (int count = 0; count < 3; ++count) world.learn_something();
    SCOPED_TRACE(world.checks());
    for (int point = 0; point < 6 * 6 * 6; ++point) {
      const Dims dims{point % 6, point / 6 % 6, point / 36};
      if (world.facts.first_failure(dims) != nullptr) continue;
      ++admitted;
      for (int id = 0; id < 3; ++id) {
        const Size size = world.facts.simplify(Size(Symbol::dim(id)));
        ASSERT_EQ(evaluate(size, dims), dims[id]) << to_string(size) << ' ' << point;
        ASSERT_FALSE(is_at_most(size, dims[id] - 1) || is_at_most(dims[id] + 1, size)) << point;
      }
    }
  }
  EXPECT_GT(admitted, 5000);
}

TEST(Size, IsCanonical) {
  const Size a = Symbol::dim(0), b = Symbol::dim(1), c = Symbol::dim(2);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(floor_div(floor_div(a + 1, 2) + 1, 2), floor_div(a + 3, 4));
  EXPECT_EQ(exact_div(exact_div(a * 2, 8), 3), exact_div(a, 12));
  EXPECT_EQ(exact_quotient((a + 1) * b * 6, a * 2 + 2), b * 3);
  EXPECT_EQ(exact_quotient(a * b + 1, a), std::nullopt);
  EXPECT_EQ(min(min(a, 512), a), min(a, 512));
  EXPECT_EQ(broadcast(broadcast(broadcast(c, a), b), a), broadcast(a, broadcast(b, c)));
  EXPECT_EQ(broadcast_stride(broadcast(a, b)) * broadcast_stride(b), broadcast_stride(b));
  EXPECT_EQ(to_string(a * b * 2 - b + 1), "2*s0*s1 - s1 + 1");
}

TEST(Size, OverflowIsAnError) { EXPECT_THROW(Size(INT64_MAX) + 1, Error); }

}  // namespace
}  // namespace tilefold
