// Proves inequalities between size expressions.

#include "shape/bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "shape/exact.h"
#include "support/containers.h"

namespace tilefold {
namespace {

// It holds every 64-bit integer exactly, and the infinities.
using Bound = long double;
constexpr Bound kUnbounded = std::numeric_limits<Bound>::infinity();

// Splitting into cases multiplies the work each time, by up to twice the number of terms.
constexpr int kMostSplits = 4;
constexpr int kMostCases = 512;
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

Interval bounds(const Symbol& symbol) {
  return {static_cast<Bound>(symbol.least),
          symbol.most == Symbol::kNoBound ? kUnbounded : static_cast<Bound>(symbol.most)};
}

Interval quotient_bounds(Interval a, Interval b, bool is_exact) {
  if (b.low < 0) return {-kUnbounded, kUnbounded};
  if (b.low == 0) return {std::min<Bound>(a.low, 0), std::max<Bound>(a.high, 0)};
  const Bound low = a.low / (a.low < 0 ? b.low : b.high);
  const Bound high = std::floor(a.high / (a.high < 0 ? b.high : b.low));
  if (!is_exact) return {std::floor(low), high};
  return {a.low > 0 ? std::max<Bound>(std::ceil(low), 1) : std::ceil(low), high};
}

Interval bounds(const Factor& factor) {
  if (factor.op == Factor::Op::Symbol) return bounds(factor.symbol);
  const Interval a = bounds(factor.left);
  const Interval b = bounds(factor.right);
  switch (factor.op) {
    case Factor::Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Factor::Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Factor::Op::Broadcast: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    default: return quotient_bounds(a, b, factor.op == Factor::Op::ExactDiv);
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

bool proves_nonnegative(const Size& size, int splits, int& cases) {
  if (bounds(size).low >= 0) return true;
  if (splits == 0 || !is_modest(size)) return false;
  for (const Term& term : size.terms()) {
    if (cases >= kMostCases) return false;
    const Factor& factor = term.factors.front();
    if (term.factors.size() != 1 || factor.op == Factor::Op::Symbol) continue;
    if (!is_modest(factor.left) || !is_modest(factor.right)) continue;
    const Size rest = size - Size(0, {term});
    const bool adds = term.coefficient > 0;
    if (factor.op == Factor::Op::FloorDiv || factor.op == Factor::Op::ExactDiv) {
      // d * (x / d) lies between x - (d - 1) and x.
      const std::int64_t d = factor.right.constant().value_or(0);
      if (d <= 0 || d >= kModest) continue;
      const Size worst = adds ? factor.left - (d - 1) : factor.left;
      return proves_nonnegative(rest * d + worst * term.coefficient + (d - 1), splits - 1, ++cases);
    }
    const auto holds_with = [&](const Size& choice) {
      return proves_nonnegative(rest + choice * term.coefficient, splits - 1, ++cases);
    };
    const bool takes_the_better = factor.op == (adds ? Factor::Op::Max : Factor::Op::Min);
    if (!takes_the_better) return holds_with(factor.left) && holds_with(factor.right);
    if (holds_with(factor.left) || holds_with(factor.right)) return true;
  }
  return false;
}

void confine(const Size& size, Interval allowed, std::vector<Symbol>& narrowed);

/// Notes what follows for the symbols if `factor` lies in `allowed`.
void confine(const Factor& factor, Interval allowed, std::vector<Symbol>& narrowed) {
  const Interval known = bounds(factor);
  if (allowed.low <= known.low && known.high <= allowed.high) return;
  const auto confine_both = [&](Interval each) {
    confine(factor.left, each, narrowed);
    confine(factor.right, each, narrowed);
  };
  switch (factor.op) {
    case Factor::Op::Symbol: {
      const auto clamped = [](Bound bound) {
        return static_cast<std::int64_t>(std::clamp<Bound>(bound, -1, Symbol::kNoBound));
      };
      narrowed.push_back(
          {factor.symbol.kind, factor.symbol.id, clamped(allowed.low), clamped(allowed.high)});
      break;
    }
    case Factor::Op::Min: confine_both({allowed.low, kUnbounded}); break;
    case Factor::Op::Max: confine_both({-kUnbounded, allowed.high}); break;
    case Factor::Op::Broadcast: break;
    default:
      if (const std::int64_t divisor = factor.right.constant().value_or(0); divisor > 0) {
        confine(factor.left, {allowed.low * divisor, (allowed.high + 1) * divisor - 1}, narrowed);
      }
  }
}

void confine(const Term& term, Interval allowed, std::vector<Symbol>& narrowed) {
  const auto scale = static_cast<Bound>(term.coefficient);
  if (scale < 0) std::swap(allowed.low, allowed.high);
  allowed = {std::ceil(allowed.low / scale), std::floor(allowed.high / scale)};
  if (term.factors.size() == 1) return confine(term.factors.front(), allowed, narrowed);

  const auto each = mapped(term.factors, [](const Factor& factor) { return bounds(factor); });
  if (std::ranges::any_of(each, [](Interval factor) { return factor.low < 0; })) return;
  // No factor of a positive product is 0.
  const Bound least = allowed.low > 0 ? 1 : 0;
  for (int i = 0; i < length(each); ++i) {
    Bound others = 1;
    for (int k = 0; k < length(each); ++k) others *= k == i ? 1 : std::max(each[k].low, least);
    confine(term.factors[i], {least, others > 0 ? std::floor(allowed.high / others) : kUnbounded},
            narrowed);
  }
}

void confine(const Size& size, Interval allowed, std::vector<Symbol>& narrowed) {
  for (const Term& term : size.terms()) {
    const Interval rest = bounds(size - Size(0, {term}));
    confine(term, {allowed.low - rest.high, allowed.high - rest.low}, narrowed);
  }
}

}  // namespace

std::optional<Size> margin(const Size& a, const Size& b) {
  return is_modest(a) && is_modest(b) ? std::optional(b - a) : std::nullopt;
}

std::vector<Symbol> narrowed_by(const Size& a, const Size& b) {
  std::vector<Symbol> narrowed;
  if (const std::optional<Size> slack = margin(a, b)) {
    confine(*slack, {0, kUnbounded}, narrowed);
  } else {
    confine(a, {-kUnbounded, bounds(b).high}, narrowed);
    confine(b, {bounds(a).low, kUnbounded}, narrowed);
  }
  return narrowed;
}

bool is_nonnegative(const Size& size) {
  const auto proves = [](const Size& claim) {
    int cases = 0;
    return proves_nonnegative(claim, kMostSplits, cases);
  };
  if (proves(size)) return true;
  const Size plain = cancelled(size);
  return plain != size && proves(plain);
}

bool is_at_most(const Size& a, const Size& b) {
  if (a == b || bounds(a).high <= bounds(b).low) return true;
  const std::optional<Size> slack = margin(a, b);
  return slack && is_nonnegative(*slack);
}

}  // namespace tilefold
