//   assumption = sum comparison sum {comparison sum}
//   sum        = product {("+" | "-") product}
//   product    = operand {("*" | "//" | "%") operand}
//   operand    = number | name | "-" operand | "(" sum ")" | ("min" | "max") "(" sum "," sum ")"

#include "shape/assumption.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold {
namespace {

// Multiplying sums out can double an expression's length with each factor.
constexpr std::int64_t kMaxComplexity = 200;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// A name as an assumption spells it.
std::string spelled(const std::string& name) {
  const bool is_plain = !is_digit(name.front()) && std::ranges::all_of(name, is_in_name);
  return is_plain ? name : "'" + name + "'";
}

struct Expression {
  Size value;
  /// If it is `a % b`: that `a` is a multiple of `b`.
  std::optional<Condition> divides;
};

Condition equality(const Expression& a, const Expression& b) {
  if (!a.divides) return b.divides ? equality(b, a) : Condition{Relation::Equal, a.value, b.value};
  const Size& divisor = a.divides->right;
  if (b.value == 0 || (is_nonnegative(b.value) && is_at_most(b.value + 1, divisor)))
    return {Relation::Divisible, a.divides->left - b.value, divisor};
  return {Relation::Equal, a.value, b.value};
}

struct Assumption {
  std::vector<Condition> conditions;
  std::vector<NamedSize> subjects;  ///< the first axis with each name that it uses
};

class Parser {
 public:
  Parser(std::string_view text, std::span<const NamedSize> axes) : rest_(text), axes_(axes) {}

  Assumption parse() && {
    Expression left = sum();
    do {
      const std::string_view comparison = take_any({"==", "<=", ">=", "<", ">"});
      if (comparison.empty()) expected("an operator or one of ==, <=, <, >= and >");
      const Expression right = sum();
      const int gap = comparison.size() == 1 ? 1 : 0;
      result_.conditions.push_back(
          comparison == "=="     ? equality(left, right)
          : comparison[0] == '<' ? Condition{Relation::AtMost, left.value + gap, right.value}
                                 : Condition{Relation::AtMost, right.value + gap, left.value});
      left = right;
    } while (!at_end());
    return std::move(result_);
  }

 private:
  Expression sum() {
    Expression left = product();
    for (std::string_view op; !(op = take_any({"+", "-"})).empty();) {
      const Size right = product().value;
      left = {bounded(op == "+" ? left.value + right : left.value - right)};
    }
    return left;
  }

  Expression product() {
    Expression left = operand();
    for (std::string_view op; !(op = take_any({"*", "//", "%"})).empty();) {
      const Size a = left.value;
      const Size b = operand().value;
      if (op != "*") result_.conditions.push_back({Relation::AtMost, 1, b});
      left = {bounded(op == "*" ? a * b : op == "//" ? floor_div(a, b) : floor_mod(a, b))};
      if (op == "%") left.divides = {Relation::Divisible, a, b};
    }
    if (rest_.starts_with('/')) fail("division is written //, and rounds down");
    return left;
  }

  Expression operand() {
    if (depth_++ > kMaxNesting) fail("it nests deeper than the limit of {}", kMaxNesting);
    Expression result;
    if (take("-")) {
      result = {-operand().value};
    } else if (take("(")) {
      result = sum();
      expect(")");
    } else if (const std::string_view quote = take_any({"'", "\""}); !quote.empty()) {
      const std::string_view name = take_while([&](char c) { return c != quote.front(); });
      expect(quote);
      result = {size_named(name)};
    } else {
      result = {word()};
    }
    --depth_;
    return result;
  }

  Size word() {
    if (at_end() || !is_in_name(rest_.front())) expected("a name or a number");
    const std::string_view text = take_while(is_in_name);
    if (is_digit(text.front())) return number(text);
    if ((text != "min" && text != "max") || !take("(")) return size_named(text);
    const Size a = sum().value;
    expect(",");
    const Size b = sum().value;
    expect(")");
    return bounded(text == "min" ? min(a, b) : max(a, b));
  }

  static std::int64_t number(std::string_view text) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) fail("{:?} is not a 64-bit integer", text);
    return value;
  }

  Size size_named(std::string_view name) {
    const auto axis = std::ranges::find(axes_, name, &NamedSize::name);
    if (axis == axes_.end()) {
      if (axes_.empty()) fail("there is no size {:?}; the model's sizes are all fixed", name);
      std::vector<std::string> names;
      for (const NamedSize& other : axes_) intern(names, spelled(other.name));
      fail("there is no size {:?}; the model's sizes are {}", name, fmt::join(names, ", "));
    }
    std::vector<NamedSize>& subjects = result_.subjects;
    if (std::ranges::count(subjects, name, &NamedSize::name) == 0) subjects.push_back(*axis);
    return axis->size;
  }

  static Size bounded(Size size) {
    if (size.complexity() > kMaxComplexity)
      fail("multiplied out, it has more factors than the limit of {}", kMaxComplexity);
    return size;
  }

  template <typename Test>
  std::string_view take_while(const Test& test) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, test));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool at_end() {
    take_while([](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
    return rest_.empty();
  }

  bool take(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  /// The first of `tokens` that comes next, or nothing.
  std::string_view take_any(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) {
      if (take(token)) return token;
    }
    return {};
  }

  void expect(std::string_view token) {
    if (!take(token)) expected(fmt::format("{:?}", token));
  }

  [[noreturn]] void expected(std::string_view what) {
    fail("expected {} {}", what, at_end() ? "at the end" : fmt::format("before {:?}", rest_));
  }

  std::string_view rest_;
  std::span<const NamedSize> axes_;
  int depth_ = 0;
  Assumption result_;
};

Assumption parse(std::string_view text, std::span<const NamedSize> axes) {
  try {
    Assumption assumption = Parser(text, axes).parse();
    if (assumption.subjects.empty()) fail("it names no size");
    return assumption;
  } catch (const Error& error) {
    fail("assumption {:?}: {}", text, error.what());
  }
}

}  // namespace

void assume(Facts& facts, std::string_view text, std::span<const NamedSize> axes) {
  const auto [conditions, subjects] = parse(text, axes);
  for (const auto& [name, size] : subjects) {
    const std::string rule =
        fmt::format("the assumption {:?} needs the axes named {:?} to be equal", text, name);
    for (const NamedSize& axis : axes) {
      if (axis.name == name) facts.require(Relation::Equal, size, axis.size, rule);
    }
  }
  const std::string rule = fmt::format("the assumption {:?} must hold", text);
  for (const auto& [relation, left, right] : conditions)
    facts.require(relation, left, right, rule, subjects);
}

}  // namespace tilefold
