#include "shape/facts.h"

#include <algorithm>

#include "shape/exact.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

/// As in "a, b and c".
std::string enumerate(const std::vector<std::string>& items) {
  std::string text;
  for (int i = 0; i < length(items); ++i)
    text += (i == 0 ? "" : i + 1 == length(items) ? " and " : ", ") + items[i];
  return text;
}

const Check* first_failure_of(const std::vector<Check>& checks,
                              std::span<const std::int64_t> dims) {
  for (const Check& check : checks) {
    if (!holds(check.relation, evaluate(check.left, dims), evaluate(check.right, dims)))
      return &check;
  }
  return nullptr;
}

/// A broadcast or an exact division says that the check which came with it has passed.
bool relies_on_checks(const Size& size) {
  return any_factor(size, [](const Factor& factor) {
    return factor.op == Factor::Op::Broadcast || factor.op == Factor::Op::ExactDiv;
  });
}

}  // namespace

Size Facts::add_dim(std::string name, std::string meaning) {
  names_.push_back(std::move(name));
  meanings_.push_back(std::move(meaning));
  return solver_.add_dim();
}

Shape Facts::simplify(const Shape& shape) const {
  return mapped(shape, [&](const Size& size) { return simplify(size); });
}

bool Facts::knows(Relation relation, const Size& left, const Size& right) const {
  return solver_.decide({relation, left, right}).value_or(false);
}

void Facts::require(Relation relation, const Size& left, const Size& right, const std::string& rule,
                    const std::vector<NamedSize>& subjects) {
  const Condition condition{relation, left, right};
  if (!bodies_.empty()) return require_in_body({condition, Confidence::Certain, rule, subjects});
  if (const std::optional<bool> outcome = solver_.decide(condition); outcome != true) {
    Check check{condition, Confidence::Certain, rule, subjects};
    if (outcome) fail_always(check);
    checks_.push_back(std::move(check));
  }
  // Even if it was proved: a guess may have done that, and narrowed nothing.
  solver_.learn(condition);
}

void Facts::require_in_body(Check check) {
  if (guess(check.relation, check.left, check.right, Confidence::Plausible)) return;
  const bool is_false = refutes(check);
  bodies_.back().push_back(std::move(check));
  if (is_false) throw Unreachable();
}

std::vector<Check> Facts::leave_body() {
  std::vector<Check> checks = std::move(bodies_.back());
  bodies_.pop_back();
  return checks;
}

Facts Facts::for_body(std::vector<Check> checks) const {
  Facts facts;
  for (int dim = 0; dim < length(names_); ++dim) facts.add_dim(names_[dim], meanings_[dim]);
  facts.checks_ = std::move(checks);
  return facts;
}

bool Facts::guess(Relation relation, const Size& left, const Size& right, Confidence confidence) {
  const Condition condition{relation, left, right};
  if (const std::optional<bool> outcome = solver_.decide(condition)) return *outcome;
  if (confidence < needed_) return false;
  // A guess is tested by calls that skip the body too, and those may fail its checks.
  const bool has_body_checks =
      !std::ranges::all_of(bodies_, [](const auto& checks) { return checks.empty(); });
  if (has_body_checks && (relies_on_checks(left) || relies_on_checks(right))) return false;
  checks_.push_back({condition, confidence});
  // Bounds steer the schedule, and with it the rounding. A row's bits must not depend on whether
  // its batch keeps to a guessed range.
  solver_.learn(condition, false);
  return true;
}

Size Facts::broadcast(const Size& left, const Size& right, const std::string& rule) {
  const Size a = simplify(left);
  const Size b = simplify(right);
  if (a == 1) return b;
  if (b == 1) return a;
  const auto is_never_one = [&](const Size& size) {
    return solver_.decide({Relation::Equal, size, 1}) == false;
  };
  if (a != b && is_never_one(a) && is_never_one(b)) require(Relation::Equal, a, b, rule);
  if (guess(Relation::Equal, a, b)) return simplify(b.constant() ? b : a);
  require(Relation::Broadcastable, a, b, rule);
  return tilefold::broadcast(a, b);
}

Size Facts::add_choice(Choice choice, std::string meaning) {
  choices_.push_back(std::move(choice));
  return add_dim(fmt::format("chosen{}", choices_.size() - 1), std::move(meaning));
}

void Facts::choose(std::span<std::int64_t> dims) const {
  int dim = input_dims();
  for (const auto& [checks, then, otherwise] : choices_) {
    const Size& size = first_failure_of(checks, dims) == nullptr ? then : otherwise;
    dims[dim++] = std::max<std::int64_t>(0, evaluate(size, dims));
  }
}

const Check* Facts::first_failure(std::span<const std::int64_t> dims) const {
  return first_failure_of(checks_, dims);
}

std::string Facts::explain(const Check& check, std::span<const std::int64_t> dims) const {
  const auto name = [&](const Size& size) -> NamedSize {
    constexpr const char* kRoles[] = {"the other", "the limit", "the other", "the divisor"};
    if (size.constant()) return {kRoles[static_cast<int>(check.relation)], size};
    const std::optional<Symbol> symbol = cancelled(size).symbol();
    return {symbol ? meanings_[symbol->id] : to_string(size, names_), size};
  };
  std::vector<NamedSize> subjects = check.subjects;
  if (subjects.empty()) {
    subjects = {name(check.left), name(check.right)};
    if (check.left.constant()) {
      if (check.relation == Relation::Divisible) subjects.front().name = "the whole";
      std::ranges::reverse(subjects);
    }
  }
  return fmt::format("{}, but {}", check.rule, enumerate(mapped(subjects, [&](const auto& subject) {
                       return fmt::format("{} is {}", subject.name, evaluate(subject.size, dims));
                     })));
}

void Facts::fail_always(const Check& check) const {
  const auto is_fixed = [](const NamedSize& subject) {
    return subject.size.constant().has_value();
  };
  if (!check.subjects.empty()) {
    if (std::ranges::all_of(check.subjects, is_fixed)) throw Error(explain(check, {}));
    fail("{}, but no sizes can meet that", check.rule);
  }
  const bool has_assumed =
      std::ranges::any_of(checks_, [](const Check& earlier) { return !earlier.subjects.empty(); });
  fail("{}, but {}the sizes are {} and {}", check.rule, has_assumed ? "under the assumptions " : "",
       to_string(simplify(check.left), names_), to_string(simplify(check.right), names_));
}

}  // namespace tilefold
