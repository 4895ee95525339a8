// The canonical form of size expressions, and arithmetic on it.

#include "shape/size.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "shape/broadcast.h"
#include "shape/exact.h"
#include "shape/integers.h"
#include "support/containers.h"

namespace tilefold {

struct Size::Terms {
  std::vector<Term> list;
  std::uint64_t hash = 0;
  std::int64_t complexity = 0;
};

namespace {

std::vector<Term> one_term(const Factor& factor) {
  std::vector<Term> terms(1);
  terms.front().factors.push_back(factor);
  return terms;
}

}  // namespace

Size::Size(Symbol symbol) : Size(Factor{.symbol = symbol}) {}

Size::Size(const Factor& factor) : Size(0, one_term(factor)) {}

Size::Size(std::int64_t offset, std::vector<Term> terms) : offset_(offset) {
  if (terms.empty()) return;
  std::sort(terms.begin(), terms.end());
  for (auto term = terms.begin() + 1; term != terms.end(); ++term) {
    if (term->factors != term[-1].factors) continue;
    term->coefficient = checked_add(std::exchange(term[-1].coefficient, 0), term->coefficient);
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  Terms merged{std::move(terms)};
  if (merged.list.empty()) return;
  for (const Term& term : merged.list) {
    merged.hash = hash_combine(merged.hash, term.coefficient);
    for (const Factor& factor : term.factors) {
      const int tag = static_cast<int>(factor.op) * 4 + static_cast<int>(factor.symbol.kind);
      merged.hash = hash_combine(hash_combine(merged.hash, tag), factor.symbol.id);
      merged.hash =
          hash_combine(hash_combine(merged.hash, factor.left.hash()), factor.right.hash());
      merged.complexity += 1 + factor.left.complexity() + factor.right.complexity();
    }
  }
  terms_ = std::make_shared<const Terms>(std::move(merged));
}

std::span<const Term> Size::terms() const {
  return terms_ ? std::span(terms_->list) : std::span<const Term>();
}

std::optional<std::int64_t> Size::constant() const {
  return terms_ ? std::nullopt : std::optional(offset_);
}

const Factor* Size::factor() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

std::optional<Symbol> Size::symbol() const {
  const Factor* only = factor();
  return only && only->op == Factor::Op::Symbol ? std::optional(only->symbol) : std::nullopt;
}

std::uint64_t Size::hash() const { return hash_combine(terms_ ? terms_->hash : 0, offset_); }

std::int64_t Size::complexity() const { return terms_ ? terms_->complexity : 0; }

bool operator==(const Size& a, const Size& b) {
  if (a.offset_ != b.offset_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ && a.terms_->hash == b.terms_->hash &&
         a.terms_->list == b.terms_->list;
}

std::strong_ordering operator<=>(const Size& a, const Size& b) {
  if (a.terms_ != b.terms_) {
    const std::strong_ordering order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end());
    if (std::is_neq(order)) return order;
  }
  return a.offset_ <=> b.offset_;
}

Size operator+(const Size& a, const Size& b) {
  if (b == 0) return a;
  if (a == 0) return b;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  for (const Size* size : {&a, &b})
    terms.insert(terms.end(), size->terms().begin(), size->terms().end());
  return {checked_add(a.offset(), b.offset()), std::move(terms)};
}

Size operator-(const Size& a) { return a * -1; }

Size operator-(const Size& a, const Size& b) { return a == b ? Size(0) : a + -b; }

Size operator*(const Size& a, const Size& b) {
  if (b == 1) return a;
  if (a == 1) return b;
  if (a == 0 || b == 0) return 0;
  std::vector<Term> terms;
  terms.reserve((a.terms().size() + 1) * (b.terms().size() + 1) - 1);
  const auto add_scaled = [&](const Size& size, std::int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : size.terms()) {
      terms.push_back({term.factors, checked_mul(term.coefficient, scale)});
    }
  };
  add_scaled(a, b.offset());
  add_scaled(b, a.offset());
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term both{{}, checked_mul(x.coefficient, y.coefficient)};
      both.factors.reserve(x.factors.size() + y.factors.size());
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(both.factors));
      drop_implied_strides(both.factors);
      terms.push_back(std::move(both));
    }
  }
  return {checked_mul(a.offset(), b.offset()), std::move(terms)};
}

Size product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies<>());
}

namespace {

/// The greatest term by degree, an order that multiplication preserves, as long division needs.
Term leading_term(const Size& size) {
  if (size.constant()) return {{}, size.offset()};
  return *std::max_element(size.terms().begin(), size.terms().end(),
                           [](const Term& a, const Term& b) {
                             if (a.factors.size() != b.factors.size())
                               return a.factors.size() < b.factors.size();
                             return a.factors < b.factors;
                           });
}

/// `a / divisor` for a divisor above 1.
Size floor_div_by_constant(const Size& a, std::int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  std::int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.factors, term.coefficient / divisor});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  Size quotient(floored_quotient(a.offset(), divisor), std::move(whole));
  if (rest.empty()) return quotient;

  const std::int64_t offset = a.offset() - checked_mul(quotient.offset(), divisor);
  for (Term& term : rest) term.coefficient /= common;
  const Size remainder(offset / common, std::move(rest));
  divisor /= common;

  // (x / c + k) / d is (x + k * c) / (c * d), so chains of strided windows stay flat.
  const Size variable = remainder - remainder.offset();
  const Factor* inner = variable.factor();
  if (inner && inner->op == Factor::Op::FloorDiv && inner->right.constant() > 0 &&
      inner->right.offset() < INT32_MAX && divisor < INT32_MAX) {
    return quotient +
           floor_div(inner->left + inner->right * remainder.offset(), inner->right * divisor);
  }
  return quotient + Size(Factor{Factor::Op::FloorDiv, {}, remainder, divisor});
}

/// Min or Max.
Size extreme(Factor::Op op, const Size& a, const Size& b) {
  const bool least = op == Factor::Op::Min;
  if (a.constant() && b.constant()) return (a.offset() < b.offset()) == least ? a : b;
  if (is_at_most(a, b)) return least ? a : b;
  if (is_at_most(b, a)) return least ? b : a;
  return Size(Factor{op, {}, std::min(a, b), std::max(a, b)});
}

}  // namespace

std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  if (b == 0) return std::nullopt;
  if (a == b) return 1;
  const Term divisor = leading_term(b);
  Size quotient;
  for (Size rest = a; rest != 0;) {
    const Term lead = leading_term(rest);
    Term step{{}, floored_quotient(lead.coefficient, divisor.coefficient)};
    if (checked_mul(step.coefficient, divisor.coefficient) != lead.coefficient) return std::nullopt;
    std::set_difference(lead.factors.begin(), lead.factors.end(), divisor.factors.begin(),
                        divisor.factors.end(), std::back_inserter(step.factors));
    if (step.factors.size() + divisor.factors.size() != lead.factors.size()) return std::nullopt;
    const Size part = step.factors.empty() ? Size(step.coefficient) : Size(0, {step});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return quotient;
}

Size floor_div(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return 0;
  if (b == 1) return a;
  if (const auto divisor = b.constant()) {
    return *divisor < 0 ? floor_div(-a, -b) : floor_div_by_constant(a, *divisor);
  }
  if (auto quotient = exact_quotient(a, b)) return *quotient;
  return Size(Factor{Factor::Op::FloorDiv, {}, a, b});
}

Size ceil_div(const Size& a, const Size& b) {
  return b.constant() > 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Size floor_mod(const Size& a, const Size& b) { return a - floor_div(a, b) * b; }

Size min(const Size& a, const Size& b) { return extreme(Factor::Op::Min, a, b); }

Size max(const Size& a, const Size& b) { return extreme(Factor::Op::Max, a, b); }

Size apply(Factor::Op op, const Size& a, const Size& b) {
  switch (op) {
    case Factor::Op::FloorDiv:
      // Cancelling a divisor that may be 0 would change a value that a check has seen.
      if (a != 0 && !b.constant() && !is_at_most(1, b)) return Size(Factor{op, {}, a, b});
      return floor_div(a, b);
    case Factor::Op::ExactDiv: return exact_div(a, b);
    case Factor::Op::Min: return min(a, b);
    case Factor::Op::Max: return max(a, b);
    default: return broadcast(a, b);
  }
}

}  // namespace tilefold
