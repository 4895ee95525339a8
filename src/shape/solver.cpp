// Forgetting a fact loses speed and never correctness, so each search here has a budget.

#include "shape/solver.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "shape/bounds.h"
#include "shape/exact.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

// Two facts can narrow each other's symbols by one at a time, for as long as they are let.
constexpr int kMostRounds = 16;
constexpr int kMostInequalitiesTried = 32;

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

bool is_multiple(const Size& a, const Size& b) { return exact_quotient(a, b).has_value(); }

/// Whether the condition follows from its expressions alone.
bool is_evident(const Condition& condition) {
  const auto& [relation, a, b] = condition;
  if (a.constant() && b.constant()) return holds(relation, a.offset(), b.offset());
  switch (relation) {
    case Relation::Equal: return a == b;
    case Relation::AtMost: return is_at_most(a, b);
    case Relation::Broadcastable: return a == 1 || b == 1 || is_part_of(a, b) || is_part_of(b, a);
    default: return is_at_most(1, b) && is_multiple(a, b);
  }
}

/// For two conditions with one relation.
bool implies(const Condition& known, const Condition& wanted) {
  const auto& [relation, a, b] = wanted;
  if (relation == Relation::Divisible)
    return is_multiple(a, known.left) && is_multiple(known.right, b) && is_at_most(1, b);
  if (relation != Relation::AtMost) return a == known.right && b == known.left;
  if (is_at_most(a, known.left) && is_at_most(known.right, b)) return true;
  const std::optional<Size> least = margin(known.left, known.right), slack = margin(a, b);
  return least && slack && is_at_most(*least, *slack);
}

Size replaced(const Size& size, const std::map<Factor, Size>& values) {
  return rewrite(size, [&](const Factor& factor) {
    const auto found = values.find(factor);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  });
}

}  // namespace

bool holds(Relation relation, std::int64_t left, std::int64_t right) {
  switch (relation) {
    case Relation::Equal: return left == right;
    case Relation::AtMost: return left <= right;
    case Relation::Broadcastable: return left == right || left == 1 || right == 1;
    default: return right > 0 && left % right == 0;
  }
}

std::string to_string(const Condition& condition, std::span<const std::string> dim_names) {
  constexpr const char* kVerbs[] = {"==", "<=", "broadcasts with", "is a multiple of"};
  return fmt::format("{} {} {}", to_string(condition.left, dim_names),
                     kVerbs[static_cast<int>(condition.relation)],
                     to_string(condition.right, dim_names));
}

Symbol Solver::add_dim() { return dims_.emplace_back(Symbol::dim(length(dims_))); }

Size Solver::simplify(const Size& size) const { return show_multiples(reduce(size)); }

// No replaced factor appears in any replacement, so one pass is enough.
Size Solver::reduce(const Size& size) const {
  if (!has_learned_ || size.constant()) return size;
  return cancelled(rewrite(cancelled(size), [&](Factor factor) -> std::optional<Size> {
    const bool is_stale = factor.op == Factor::Op::Symbol &&
                          factor.symbol.kind == Symbol::Kind::Dim &&
                          factor.symbol != dims_[factor.symbol.id];
    if (is_stale) factor.symbol = dims_[factor.symbol.id];
    const auto found = replacements_.find(factor);
    if (found != replacements_.end()) return found->second;
    return is_stale ? std::optional(Size(factor)) : std::nullopt;
  }));
}

Condition Solver::reduce(const Condition& condition) const {
  return {condition.relation, reduce(condition.left), reduce(condition.right)};
}

Size Solver::show_multiples(const Size& reduced) const {
  return multiples_.empty() ? reduced : replaced(reduced, multiples_);
}

bool Solver::proves(const Condition& reduced) const {
  if (is_evident({reduced.relation, show_multiples(reduced.left), show_multiples(reduced.right)}))
    return true;
  int inequalities = 0;
  return std::any_of(open_.rbegin(), open_.rend(), [&](const Fact& fact) {
    if (fact.condition.relation != reduced.relation) return false;
    if (fact.condition == reduced) return true;
    if (reduced.relation == Relation::AtMost && ++inequalities > kMostInequalitiesTried)
      return false;
    return implies(fact.condition, reduced);
  });
}

std::optional<bool> Solver::decide(const Condition& condition) const {
  const Condition reduced = reduce(condition);
  const auto& [relation, a, b] = reduced;
  if (a.constant() && b.constant()) return holds(relation, a.offset(), b.offset());
  if (proves(reduced)) return true;
  const auto is_less = [&](const Size& x, const Size& y) {
    return x.offset() < INT64_MAX && proves({Relation::AtMost, x + 1, y});
  };
  const bool is_false = relation == Relation::Equal       ? is_less(a, b) || is_less(b, a)
                        : relation == Relation::AtMost    ? is_less(b, a)
                        : relation == Relation::Divisible ? is_less(b, 1)
                                                          : false;
  return is_false ? std::optional(false) : std::nullopt;
}

void Solver::learn(const Condition& condition, bool narrows) {
  bool changed = absorb({condition, narrows});
  if (condition.relation == Relation::Divisible) {
    find_multiples();
    // A quotient that was replaced may have just turned out exact.
    reopen_replacements([](const Factor& factor) { return factor.op == Factor::Op::FloorDiv; });
    changed = true;
  }
  if (!changed) return;
  for (int round = 0; changed && round < kMostRounds; ++round) {
    changed = false;
    for (const Fact& fact : std::exchange(open_, {})) changed = absorb(fact) || changed;
  }
  find_multiples();
}

bool Solver::absorb(const Fact& fact) {
  const Condition reduced = reduce(fact.condition);
  const auto& [relation, a, b] = reduced;
  if (is_evident(reduced)) return false;
  has_learned_ = true;
  if (relation == Relation::Equal && replace(a - b)) return true;

  const auto twin = std::ranges::find(open_, reduced, &Fact::condition);
  if (twin == open_.end()) {
    open_.push_back({reduced, fact.narrows});
  } else {
    twin->narrows = twin->narrows || fact.narrows;
  }
  if (!fact.narrows || (relation != Relation::AtMost && relation != Relation::Divisible))
    return false;
  bool changed = false;
  for (const Symbol& symbol : relation == Relation::AtMost ? narrowed_by(a, b) : narrowed_by(1, b))
    changed = narrow(symbol) || changed;
  return changed;
}

bool Solver::replace(const Size& zero) {
  const Size shown = show_multiples(zero);
  const auto solution = solve(reduce(shown * denominator(shown)));
  if (!solution) return false;
  const auto& [factor, value] = *solution;
  reopen_replacements(std::bind_front(std::equal_to(), factor));
  replacements_.insert(*solution);
  if (factor.op == Factor::Op::Symbol) {
    open_.push_back({{Relation::AtMost, factor.symbol.least, value}});
    if (factor.symbol.most != Symbol::kNoBound)
      open_.push_back({{Relation::AtMost, value, factor.symbol.most}});
  }
  return true;
}

bool Solver::narrow(const Symbol& symbol) {
  Symbol& known = dims_[symbol.id];
  Symbol both = known;
  both.least = std::max(known.least, symbol.least);
  both.most = std::min(known.most, symbol.most);
  // With no value left, every call fails a check.
  if (both == known || both.least > both.most) return false;
  reopen_replacements(std::bind_front(std::equal_to(), Factor{.symbol = known}));
  known = both;
  if (both.least == both.most) open_.push_back({{Relation::Equal, both, both.least}});
  return true;
}

/// An equation that mentions a changed factor is to be solved again.
void Solver::reopen_replacements(const std::function<bool(const Factor&)>& is_changed) {
  std::erase_if(replacements_, [&](const auto& entry) {
    const auto& [key, value] = entry;
    const bool is_disturbed = is_changed(key) || any_factor(key.left, is_changed) ||
                              any_factor(key.right, is_changed) || any_factor(value, is_changed);
    if (is_disturbed) open_.push_back({{Relation::Equal, Size(key), value}});
    return is_disturbed;
  });
}

void Solver::find_multiples() {
  multiples_.clear();
  for (const Fact& fact : open_) {
    const auto& [relation, a, b] = fact.condition;
    if (relation != Relation::Divisible) continue;
    const auto solution = solve_divisible(simplify(a), simplify(b));
    if (!solution) continue;
    for (auto& [factor, value] : multiples_) value = replaced(value, {*solution});
    if (solution->first.op == Factor::Op::Symbol) multiples_.insert(*solution);
  }
}

}  // namespace tilefold
