#include "shape/facts.h"

#include <algorithm>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

bool mentions(const Size& size, const Factor& wanted) {
  return std::ranges::any_of(size.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const Factor& factor) {
      return factor == wanted || mentions(factor.left, wanted) || mentions(factor.right, wanted);
    });
  });
}

/// Solves `zero == 0` for the factor that is best replaced: a compound one before a symbol, so that
/// a part stands for what contains it, and a later symbol before an earlier one.
std::optional<std::pair<Factor, Size>> solve(const Size& zero) {
  std::optional<std::pair<Factor, Size>> best;
  const auto rank = [](const std::pair<Factor, Size>& solution) {
    const auto& [factor, value] = solution;
    return std::tuple(is_nonnegative(value), Size(factor).complexity(), factor.symbol.id);
  };
  for (const Term& term : zero.terms()) {
    if (term.factors.size() != 1) continue;
    const std::optional<Size> value = exact_quotient(Size(0, {term}) - zero, term.coefficient);
    if (!value || mentions(*value, term.factors.front())) continue;
    const std::pair solution(term.factors.front(), *value);
    if (!best || rank(solution) > rank(*best)) best = solution;
  }
  return best;
}

bool holds(Relation relation, std::int64_t left, std::int64_t right) {
  if (relation == Relation::AtMost) return left <= right;
  return left == right || (relation == Relation::Broadcastable && (left == 1 || right == 1));
}

}  // namespace

Size Facts::add_dim(std::string name, std::string meaning) {
  meanings_.push_back(std::move(meaning));
  return Symbol::dim(append(names_, std::move(name)));
}

Size Facts::simplify(const Size& size) const {
  if (replacements_.empty()) return size;
  return rewrite(size, [&](const Factor& factor) {
    const auto found = replacements_.find(factor);
    return found == replacements_.end() ? std::nullopt : std::optional(found->second);
  });
}

Shape Facts::simplify(const Shape& shape) const {
  return mapped(shape, [&](const Size& size) { return simplify(size); });
}

std::optional<bool> Facts::decide(Relation relation, const Size& left, const Size& right) const {
  const Size a = simplify(left);
  const Size b = simplify(right);
  if (a.constant() && b.constant()) return holds(relation, a.offset(), b.offset());
  if (a == b || checked_.contains({relation, a, b})) return true;
  const auto is_less = [](const Size& x, const Size& y) {
    return x.offset() < INT64_MAX && is_at_most(x + 1, y);
  };
  if (relation == Relation::AtMost) {
    if (is_at_most(a, b)) return true;
    return is_less(b, a) ? std::optional(false) : std::nullopt;
  }
  if (checked_.contains({relation, b, a})) return true;
  if (relation == Relation::Broadcastable)
    return a == 1 || b == 1 ? std::optional(true) : std::nullopt;
  return is_less(a, b) || is_less(b, a) ? std::optional(false) : std::nullopt;
}

bool Facts::knows(Relation relation, const Size& left, const Size& right) const {
  return decide(relation, left, right).value_or(false);
}

void Facts::require(Relation relation, const Size& left, const Size& right,
                    const std::string& rule) {
  const std::optional<bool> outcome = decide(relation, left, right);
  if (!outcome) {
    add_check(relation, left, right, rule);
  } else if (!*outcome) {
    fail("{}, but the sizes are {} and {}", rule, to_string(simplify(left), names_),
         to_string(simplify(right), names_));
  }
}

bool Facts::guess(Relation relation, const Size& left, const Size& right) {
  if (const std::optional<bool> outcome = decide(relation, left, right)) return *outcome;
  if (may_guess_) add_check(relation, left, right, "");
  return may_guess_;
}

Size Facts::broadcast(const Size& left, const Size& right, const std::string& rule) {
  const Size a = simplify(left);
  const Size b = simplify(right);
  if (a == 1) return b;
  if (b == 1) return a;
  if (guess(Relation::Equal, a, b)) return simplify(b.constant() ? b : a);
  require(Relation::Broadcastable, a, b, rule);
  return tilefold::broadcast(a, b);
}

void Facts::add_check(Relation relation, const Size& left, const Size& right,
                      const std::string& rule) {
  checks_.push_back({relation, left, right, rule});
  checked_.insert({relation, simplify(left), simplify(right)});
  if (relation == Relation::Equal) learn_equal(left, right);
}

// No replaced factor appears in any replacement, so one pass of `simplify` is enough. An equation
// that a new one disturbs is solved again; forgetting one would lose speed, not correctness.
void Facts::learn_equal(const Size& left, const Size& right) {
  std::vector<Size> zeros = {left - right};
  for (std::size_t budget = 4 * replacements_.size() + 1; budget > 0 && !zeros.empty(); --budget) {
    const auto solution = solve(simplify(zeros.back()));
    zeros.pop_back();
    if (!solution) continue;
    std::erase_if(replacements_, [&](const auto& entry) {
      const Size zero = Size(entry.first) - entry.second;
      const bool disturbed = mentions(zero, solution->first);
      if (disturbed) zeros.push_back(zero);
      return disturbed;
    });
    replacements_.insert(*solution);
  }
}

const Check* Facts::first_failure(std::span<const std::int64_t> dims) const {
  for (const Check& check : checks_) {
    if (!holds(check.relation, evaluate(check.left, dims), evaluate(check.right, dims)))
      return &check;
  }
  return nullptr;
}

std::string Facts::explain(const Check& check, std::span<const std::int64_t> dims) const {
  const auto describe = [&](const Size& size, const char* fixed) {
    const std::optional<Symbol> symbol = size.symbol();
    const std::string subject = symbol            ? meanings_[symbol->id]
                                : size.constant() ? fixed
                                                  : to_string(size, names_);
    return fmt::format("{} is {}", subject, evaluate(size, dims));
  };
  const char* fixed = check.relation == Relation::AtMost ? "the limit" : "the other";
  const bool swap = check.left.constant().has_value();
  return fmt::format("{}, but {} and {}", check.rule,
                     describe(swap ? check.right : check.left, fixed),
                     describe(swap ? check.left : check.right, fixed));
}

bool Facts::has_guessed() const {
  return std::ranges::any_of(checks_, [](const Check& check) { return check.rule.empty(); });
}

}  // namespace tilefold
