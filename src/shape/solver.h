#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shape/size.h"

namespace tilefold {

enum class Relation : std::uint8_t {
  Equal,
  AtMost,         ///< left <= right
  Broadcastable,  ///< equal, or either is 1
  Divisible,      ///< right is positive, and left is a multiple of it
};

struct Condition {
  Relation relation = Relation::Equal;
  Size left, right;

  bool operator==(const Condition&) const = default;
};

bool holds(Relation relation, std::int64_t left, std::int64_t right);
std::string to_string(const Condition& condition, std::span<const std::string> dim_names = {});

/// Draws conclusions from conditions that are taken to be true. It writes as many as it can into
/// the expressions that `simplify` gives, so later stages know them without asking:
///
/// - Of equal expressions, the simplest stands for all.
/// - A symbol carries its bounds.
/// - A multiple of 16 stands as 16*(n/16).
class Solver {
 public:
  Symbol add_dim();

  Size simplify(const Size& size) const;
  /// Whether the condition is true or false, if either is proved.
  std::optional<bool> decide(const Condition& condition) const;
  /// Without `narrows`, an inequality serves `decide` but leaves the symbols' bounds as they are.
  void learn(const Condition& condition, bool narrows = true);

 private:
  struct Fact {
    Condition condition;
    bool narrows = true;
  };

  /// Equalities and bounds applied, and exact divisions cancelled. All members are in this form.
  Size reduce(const Size& size) const;
  Condition reduce(const Condition& condition) const;
  Size show_multiples(const Size& reduced) const;
  bool proves(const Condition& reduced) const;

  /// These return whether `reduce` has changed.
  bool absorb(const Fact& fact);
  bool replace(const Size& zero);
  bool narrow(const Symbol& symbol);
  void reopen_replacements(const std::function<bool(const Factor&)>& is_changed);
  void find_multiples();

  std::vector<Symbol> dims_;  ///< with their bounds so far
  std::map<Factor, Size> replacements_;
  std::vector<Fact> open_;  ///< what those two do not express
  std::map<Factor, Size> multiples_;
  bool has_learned_ = false;
};

}  // namespace tilefold
