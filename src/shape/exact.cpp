#include "shape/exact.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "support/containers.h"

namespace tilefold {
namespace {

using Op = Factor::Op;

// The product of two numbers below this cannot overflow.
constexpr std::int64_t kHalfWidth = INT32_MAX;

const Factor* first_division(const Size& size) {
  for (const Term& term : size.terms()) {
    const auto found = std::ranges::find(term.factors, Op::ExactDiv, &Factor::op);
    if (found != term.factors.end()) return &*found;
  }
  return nullptr;
}

bool has_division(const Size& size) {
  return any_factor(size, [](const Factor& factor) { return factor.op == Op::ExactDiv; });
}

/// What all the numbers in `size` have in common with `number`.
std::int64_t common_divisor(const Size& size, std::int64_t number) {
  const auto include = [&](std::int64_t other) {
    number = other == INT64_MIN ? 1 : std::gcd(number, other);
  };
  include(size.offset());
  for (const Term& term : size.terms()) include(term.coefficient);
  return number;
}

std::pair<Size, Size> lowest_terms(const Size& a, const Size& b) {
  const std::int64_t common = std::max<std::int64_t>(common_divisor(a, common_divisor(b, 0)), 1);
  return {floor_div(a, common), floor_div(b, common)};
}

Size without_factor(Term term, int position) {
  term.factors.erase(term.factors.begin() + position);
  return term.factors.empty() ? Size(term.coefficient) : Size(0, {term});
}

Size cancelled(const Factor& factor) {
  if (factor.op == Op::Symbol || factor.op == Op::ExactDiv) return Size(factor);
  if (factor.op == Op::FloorDiv && factor.right.constant() && factor.right.offset() < kHalfWidth) {
    const Size scale = denominator(factor.left);
    if (scale.constant() && scale.offset() < kHalfWidth)
      return floor_div(tilefold::cancelled(factor.left * scale), factor.right * scale);
  }
  return apply(factor.op, tilefold::cancelled(factor.left), tilefold::cancelled(factor.right));
}

Size cancelled(const Term& term) {
  for (int i = 0; i < length(term.factors); ++i) {
    const Factor& factor = term.factors[i];
    if (factor.op != Op::ExactDiv) continue;
    if (const std::optional<Size> rest = exact_quotient(without_factor(term, i), factor.right))
      return tilefold::cancelled(*rest * factor.left);
  }
  Size product = 1;
  std::int64_t coefficient = term.coefficient;
  for (const Factor& factor : term.factors) {
    if (factor.op != Op::ExactDiv) {
      product = product * cancelled(factor);
      continue;
    }
    const auto [rest, divisor] = lowest_terms(coefficient, factor.right);
    coefficient = rest.offset();
    product = product * exact_div(factor.left, divisor);
  }
  return product * coefficient;
}

}  // namespace

Size exact_div(const Size& a, const Size& b) {
  if (a.constant() && b.constant()) return floor_div(a, b);
  if (const std::optional<Size> quotient = exact_quotient(a, b)) return *quotient;
  const Size scale = denominator(a);
  const auto [top, bottom] = lowest_terms(cancelled(a * scale), cancelled(b * scale));
  if (const std::optional<Size> quotient = exact_quotient(top, bottom)) return *quotient;
  return Size(Factor{Op::ExactDiv, {}, top, bottom});
}

Size cancelled(const Size& size) {
  if (!has_division(size)) return size;
  Size sum = size.offset();
  for (const Term& term : size.terms()) sum = sum + cancelled(term);
  return sum;
}

Size denominator(const Size& size) {
  // A divisor that is a sum does not cancel term by term, so the search needs an end of its own.
  constexpr int kMostDivisors = 8;
  Size scale = 1;
  for (int count = 0; count < kMostDivisors; ++count) {
    const Size scaled = cancelled(size * scale);
    const Factor* division = first_division(scaled);
    if (division == nullptr) return scale;
    if (!division->right.constant() && division->right.terms().size() > 1) break;
    scale = scale * division->right;
  }
  return 1;
}

std::optional<std::pair<Factor, Size>> solve_divisible(const Size& a, const Size& b) {
  Size top, divisor;
  std::tie(top, divisor) = lowest_terms(a, b);
  std::vector<Term> terms(top.terms().begin(), top.terms().end());
  std::erase_if(terms, [&](const Term& term) {
    return exact_quotient(Size(0, {term}), divisor).has_value();
  });
  const std::int64_t offset =
      divisor.constant() ? floor_mod(top.offset(), divisor).offset() : top.offset();
  // The coefficient has nothing in common with the divisor, so it is no help in being a multiple.
  if (terms.size() == 1 && offset == 0 && divisor.constant()) terms.front().coefficient = 1;
  const Size multiple(offset, terms);

  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    const Factor& factor = term->factors.front();
    if (term->factors.size() != 1 || (term->coefficient != 1 && term->coefficient != -1)) continue;
    if (factor.op != Op::Symbol && factor.op != Op::ExactDiv) continue;
    const Size rest = multiple - Size(0, {*term});
    if (mentions(rest, factor) || mentions(divisor, factor)) continue;
    return {{factor, (divisor * exact_div(multiple, divisor) - rest) * term->coefficient}};
  }
  return std::nullopt;
}

}  // namespace tilefold
