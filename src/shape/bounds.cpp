// Proves inequalities between size expressions.

#include <algorithm>
#include <cmath>
#include <limits>

#include "shape/size.h"

namespace tilefold {
namespace {

// It holds every 64-bit integer exactly, and the infinities.
using Bound = long double;
constexpr Bound kUnbounded = std::numeric_limits<Bound>::infinity();

// Splitting into cases doubles the work each time.
constexpr int kMostSplits = 4;
// Below this, arithmetic on the constants of a proof cannot overflow.
constexpr std::int64_t kModest = std::int64_t{1} << 20;

struct Interval {
  Bound low, high;
};

Interval operator*(Interval a, Interval b) {
  const auto times = [](Bound x, Bound y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval bounds(const Size& size);

Interval bounds(const Factor& factor) {
  if (factor.op == Factor::Op::Symbol) return {0, kUnbounded};
  const Interval a = bounds(factor.left);
  const Interval b = bounds(factor.right);
  switch (factor.op) {
    case Factor::Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Factor::Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Factor::Op::Broadcast: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    default:
      if (b.low == b.high && b.low > 0)
        return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
      if (b.low < 0) return {-kUnbounded, kUnbounded};
      return {std::min<Bound>(a.low, 0), std::max<Bound>(a.high, 0)};
  }
}

Interval bounds(const Size& size) {
  Interval sum{static_cast<Bound>(size.offset()), static_cast<Bound>(size.offset())};
  for (const Term& term : size.terms()) {
    Interval part{static_cast<Bound>(term.coefficient), static_cast<Bound>(term.coefficient)};
    for (const Factor& factor : term.factors) part = part * bounds(factor);
    sum = {sum.low + part.low, sum.high + part.high};
  }
  return sum;
}

bool is_modest(const Size& size) {
  const auto modest = [](std::int64_t value) { return -kModest < value && value < kModest; };
  return modest(size.offset() / kModest) &&
         std::ranges::all_of(size.terms(),
                             [&](const Term& term) { return modest(term.coefficient); });
}

bool proves_nonnegative(const Size& size, int splits) {
  if (bounds(size).low >= 0) return true;
  if (splits == 0 || !is_modest(size)) return false;
  for (const Term& term : size.terms()) {
    const Factor& factor = term.factors.front();
    if (term.factors.size() != 1 || factor.op == Factor::Op::Symbol) continue;
    if (!is_modest(factor.left) || !is_modest(factor.right)) continue;
    const Size rest = size - Size(0, {term});
    const bool adds = term.coefficient > 0;
    if (factor.op == Factor::Op::FloorDiv) {
      // d * (x / d) lies between x - (d - 1) and x.
      const std::int64_t d = factor.right.constant().value_or(0);
      if (d <= 0 || d >= kModest) continue;
      const Size worst = adds ? factor.left - (d - 1) : factor.left;
      return proves_nonnegative(rest * d + worst * term.coefficient + (d - 1), splits - 1);
    }
    const auto holds_with = [&](const Size& choice) {
      return proves_nonnegative(rest + choice * term.coefficient, splits - 1);
    };
    const bool takes_the_better = factor.op == (adds ? Factor::Op::Max : Factor::Op::Min);
    if (!takes_the_better) return holds_with(factor.left) && holds_with(factor.right);
    if (holds_with(factor.left) || holds_with(factor.right)) return true;
  }
  return false;
}

}  // namespace

bool is_nonnegative(const Size& size) { return proves_nonnegative(size, kMostSplits); }

bool is_at_most(const Size& a, const Size& b) {
  if (a == b || bounds(a).high <= bounds(b).low) return true;
  return is_modest(a) && is_modest(b) && is_nonnegative(b - a);
}

}  // namespace tilefold
