#pragma once

#include <cstdint>
#include <exception>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "shape/solver.h"
#include "support/flow.h"

namespace tilefold {

/// How sure it is that a call meets a condition. Anything less than certain is a guess.
enum class Confidence : std::uint8_t {
  Plausible,      ///< axes with one name are equal
  Likely,         ///< sizes that line up are equal, and a slice stays inside its axis
  NearlyCertain,  ///< a size fits its type, and a computed shape holds no 0 or -1
  Certain,        ///< a rule of an op, or an assumption of the user's
};

struct NamedSize {
  std::string name;
  Size size;
};

/// A condition on sizes that could not be proved, so each call tests it. A call that breaks a guess
/// is no mistake, and gets a more general compilation.
struct Check : Condition {
  Confidence confidence = Confidence::Certain;
  /// Whose rule it is, as in `node "scores" (MatMul): the inner sizes must be equal`.
  std::string rule;
  /// The sizes that its error lists, if not its two sides.
  std::vector<NamedSize> subjects;
};

/// The value of a Dim symbol that no input gives: `then` in calls that pass `checks`, and otherwise
/// the other one, but at least 0. A size from the body of a branch means nothing where the body's
/// checks fail, so this is how it gets out.
struct Choice {
  std::vector<Check> checks;
  Size then, otherwise;
  int dim = 0;  ///< `Facts::add_choice` sets this
};

/// No call can meet a rule of the body that is being built. This is no mistake until it is run.
struct Unreachable : std::exception {
  const char* what() const noexcept override { return "no sizes let this body run"; }
};

/// What is known about a program's sizes, and the checks that make it true.
class Facts {
 public:
  /// Guesses that are less sure than `needed` are declined.
  explicit Facts(Confidence needed) : needed_(needed) {}
  Facts() = default;

  /// A new Dim symbol. `meaning` is for errors, as in `axis 1 of input "x"`.
  Size add_dim(std::string name, std::string meaning);

  /// An expression that equals `size`, and that shows what is known of it. See `Solver`.
  Size simplify(const Size& size) const { return solver_.simplify(size); }
  Shape simplify(const Shape& shape) const;

  /// Whether the relation is proved. False means "not known".
  bool knows(Relation relation, const Size& left, const Size& right) const;
  /// Whether the condition is proved false.
  bool refutes(const Condition& condition) const { return solver_.decide(condition) == false; }

  /// Makes the relation known, by a check if it needs one. Throws the error at once if it cannot
  /// hold.
  void require(Relation relation, const Size& left, const Size& right, const std::string& rule,
               const std::vector<NamedSize>& subjects = {});

  /// Like `require`, for what is only probable and gives better code. Returns whether it is now
  /// known.
  bool guess(Relation relation, const Size& left, const Size& right,
             Confidence confidence = Confidence::Likely);

  /// The size of two axes broadcast together. It guesses that unknown sizes are equal.
  Size broadcast(const Size& left, const Size& right, const std::string& rule);

  /// The body of a branch or a loop may not run, so its rules must not bind a call. Between these
  /// two, `require` only guesses. Where that is declined nothing is learned, and the check becomes
  /// the body's own. One that cannot hold does too, and throws Unreachable.
  void enter_body(std::vector<Check> checks) { bodies_.push_back({std::move(checks)}); }
  /// The same for a For or a With, which sets a new *local* symbol for its body. Nothing is learned
  /// or guessed of that symbol, so a rule that mentions it is always the body's own. A With always
  /// runs, and passes all other rules on. A rule that cannot hold is an error at once.
  Symbol enter_scope(Flow flow, std::string_view name, const Size& most = Symbol::kNoBound);
  /// The local symbols in `size` decide the extents of blocks, which do not broadcast.
  void mark_block_size(const Size& size);
  std::vector<Check> leave_body();
  int open_bodies() const { return static_cast<int>(bodies_.size()); }
  /// The facts of a body as a program: the same symbols, and no checks but its own.
  Facts for_body(std::vector<Check> checks) const;

  Size add_choice(Choice choice, std::string meaning);
  /// The symbols that inputs give come before those that are chosen or local.
  int input_dims() const {
    return static_cast<int>(names_.size() - choices_.size() - locals_.size());
  }
  /// Whether it mentions a local symbol, and so has no value yet when a call starts.
  bool is_local(const Size& size) const;
  /// Sets the chosen symbols among `dims`.
  void choose(std::span<std::int64_t> dims) const;

  /// The first check that a call with these Dim values fails, if any.
  const Check* first_failure(std::span<const std::int64_t> dims) const;
  /// The error message for a failed check.
  std::string explain(const Check& check, std::span<const std::int64_t> dims) const;

  const std::vector<Check>& checks() const { return checks_; }
  const std::vector<Choice>& choices() const { return choices_; }
  const std::vector<std::string>& dim_names() const { return names_; }

  /// All that a call needs, to save and to restore. What was proved is not among it.
  auto for_calls() { return std::tie(names_, meanings_, checks_, choices_, locals_); }

 private:
  struct OpenBody {
    std::vector<Check> checks;
    int dim = -1;  ///< its local symbol, if it has one
    bool always_runs = false;
  };

  /// The open body whose rule the condition is, if any.
  OpenBody* owner(const Condition& condition);
  bool is_block_extent(const Size& size) const;
  void require_in_body(OpenBody& body, Check check);
  bool guess_for_all_trips(const Condition& condition, Confidence confidence);
  [[noreturn]] void fail_always(const Check& check) const;

  Confidence needed_ = Confidence::Certain;
  std::vector<std::string> names_, meanings_;
  std::vector<Check> checks_;
  std::vector<Choice> choices_;
  std::set<int> locals_, block_locals_;
  std::vector<OpenBody> bodies_;  ///< outermost first
  Solver solver_;
};

}  // namespace tilefold
