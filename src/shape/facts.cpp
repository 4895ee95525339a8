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
  if (const std::optional<bool> outcome = solver_.decide(condition); outcome != true) {
    Check check{condition, Confidence::Certain, rule, subjects};
    if (outcome) fail_always(check);
    checks_.push_back(std::move(check));
  }
  // Even if it was proved: a guess may have done that, and narrowed nothing.
  solver_.learn(condition);
}

bool Facts::guess(Relation relation, const Size& left, const Size& right, Confidence confidence) {
  const Condition condition{relation, left, right};
  if (const std::optional<bool> outcome = solver_.decide(condition)) return *outcome;
  if (confidence < needed_) return false;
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

const Check* Facts::first_failure(std::span<const std::int64_t> dims) const {
  for (const Check& check : checks_) {
    if (!holds(check.relation, evaluate(check.left, dims), evaluate(check.right, dims)))
      return &check;
  }
  return nullptr;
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
