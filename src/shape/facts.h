#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "shape/size.h"

namespace tilefold {

enum class Relation : std::uint8_t {
  Equal,
  AtMost,         ///< left <= right
  Broadcastable,  ///< equal, or either is 1
};

/// A condition on sizes that could not be proved, so each call tests it.
struct Check {
  Relation relation = Relation::Equal;
  Size left, right;
  /// Whose rule it is, as in `node "scores" (MatMul): the inner sizes must be equal`. Empty for a
  /// guess: a call that breaks a guess is no mistake, and gets a more general compilation.
  std::string rule;
};

/// What is known about a program's sizes, and the checks that make it true.
class Facts {
 public:
  /// Without `may_guess`, every guess is declined.
  explicit Facts(bool may_guess = false) : may_guess_(may_guess) {}

  /// A new Dim symbol. `meaning` is for errors, as in `axis 1 of input "x"`.
  Size add_dim(std::string name, std::string meaning);

  /// The simplest expression known to equal `size`.
  Size simplify(const Size& size) const;
  Shape simplify(const Shape& shape) const;

  /// Whether the relation is proved. False means "not known".
  bool knows(Relation relation, const Size& left, const Size& right) const;

  /// Makes the relation known, by a check if it needs one. Throws the error at once if it cannot
  /// hold.
  void require(Relation relation, const Size& left, const Size& right, const std::string& rule);

  /// Like `require`, for what is only likely and gives better code. Returns whether it is now
  /// known.
  bool guess(Relation relation, const Size& left, const Size& right);

  /// The size of two axes broadcast together. It guesses that unknown sizes are equal.
  Size broadcast(const Size& left, const Size& right, const std::string& rule);

  /// The first check that a call with these Dim values fails, if any.
  const Check* first_failure(std::span<const std::int64_t> dims) const;
  /// The error message for a failed check.
  std::string explain(const Check& check, std::span<const std::int64_t> dims) const;

  const std::vector<Check>& checks() const { return checks_; }
  const std::vector<std::string>& dim_names() const { return names_; }
  bool has_guessed() const;

 private:
  std::optional<bool> decide(Relation relation, const Size& left, const Size& right) const;
  void add_check(Relation relation, const Size& left, const Size& right, const std::string& rule);
  void learn_equal(const Size& left, const Size& right);

  bool may_guess_;
  std::vector<std::string> names_, meanings_;
  std::vector<Check> checks_;
  std::set<std::tuple<Relation, Size, Size>> checked_;
  std::map<Factor, Size> replacements_;
};

}  // namespace tilefold
