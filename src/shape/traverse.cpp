// Walks over size expressions: substitution, queries, evaluation and printing.

#include <algorithm>
#include <utility>

#include "shape/exact.h"
#include "shape/integers.h"
#include "shape/size.h"
#include "support/containers.h"

namespace tilefold {
namespace {

template <typename Test>
bool find_factor(const Size& size, const Test& test) {
  for (const Term& term : size.terms()) {
    for (const Factor& factor : term.factors) {
      if (test(factor)) return true;
      if (factor.op == Factor::Op::Symbol) continue;
      if (find_factor(factor.left, test) || find_factor(factor.right, test)) return true;
    }
  }
  return false;
}

template <typename Test>
bool any_symbol(const Size& size, const Test& test) {
  return find_factor(size, [&](const Factor& factor) {
    return factor.op == Factor::Op::Symbol && test(factor.symbol);
  });
}

using Replacement = std::function<std::optional<Size>(const Factor&)>;

/// Nothing if the factor stays as it is.
std::optional<Size> rewrite(const Factor& factor, const Replacement& replacement) {
  if (factor.op == Factor::Op::Symbol) return replacement(factor);
  const Size left = rewrite(factor.left, replacement);
  const Size right = rewrite(factor.right, replacement);
  if (left == factor.left && right == factor.right) return replacement(factor);
  Size rebuilt = apply(factor.op, left, right);
  const Factor* same_op = rebuilt.factor();
  if (!same_op || same_op->op != factor.op || rebuilt == left || rebuilt == right) return rebuilt;
  return replacement(*same_op).value_or(rebuilt);
}

template <typename Value>
std::int64_t evaluate_with(const Size& size, const Value& value) {
  std::int64_t sum = size.offset();
  for (const Term& term : size.terms()) {
    std::int64_t part = term.coefficient;
    for (const Factor& factor : term.factors) {
      if (factor.op == Factor::Op::Symbol) {
        part = checked_mul(part, value(factor.symbol));
        continue;
      }
      const std::int64_t a = evaluate_with(factor.left, value);
      const std::int64_t b = evaluate_with(factor.right, value);
      switch (factor.op) {
        case Factor::Op::FloorDiv:
        case Factor::Op::ExactDiv: part = checked_mul(part, floored_quotient(a, b)); break;
        case Factor::Op::Min: part = checked_mul(part, std::min(a, b)); break;
        case Factor::Op::Max: part = checked_mul(part, std::max(a, b)); break;
        default: part = checked_mul(part, a == 1 ? b : a);
      }
    }
    sum = checked_add(sum, part);
  }
  return sum;
}

std::string to_string(const Factor& factor, std::span<const std::string> dim_names) {
  if (factor.op == Factor::Op::Symbol) {
    const int id = factor.symbol.id;
    if (factor.symbol.kind == Symbol::Kind::Dim && id < length(dim_names)) return dim_names[id];
    return fmt::format("{}{}", "si%"[static_cast<int>(factor.symbol.kind)], id);
  }
  constexpr const char* kNames[] = {"", "floordiv", "floordiv", "min", "max", "broadcast"};
  return fmt::format("{}({}, {})", kNames[static_cast<int>(factor.op)],
                     to_string(factor.left, dim_names), to_string(factor.right, dim_names));
}

}  // namespace

Size rewrite(const Size& size, const Replacement& replacement) {
  if (size.terms().empty()) return size;
  if (const Factor* only = size.factor()) return rewrite(*only, replacement).value_or(size);
  std::vector<Term> kept;
  Size changed;
  for (const Term& term : size.terms()) {
    Term rest{{}, term.coefficient};
    Size replaced = 1;
    for (const Factor& factor : term.factors) {
      if (const std::optional<Size> result = rewrite(factor, replacement)) {
        replaced = replaced * *result;
      } else {
        rest.factors.push_back(factor);
      }
    }
    if (rest.factors.size() == term.factors.size()) {
      kept.push_back(std::move(rest));
    } else {
      changed = changed + replaced * (rest.factors.empty() ? rest.coefficient : Size(0, {rest}));
    }
  }
  if (kept.size() == size.terms().size()) return size;
  return Size(size.offset(), std::move(kept)) + changed;
}

Size substitute(const Size& size, const std::function<Size(Symbol)>& replacement) {
  return rewrite(size, [&](const Factor& factor) -> std::optional<Size> {
    if (factor.op != Factor::Op::Symbol) return std::nullopt;
    Size result = replacement(factor.symbol);
    return result.symbol() == factor.symbol ? std::nullopt : std::optional(std::move(result));
  });
}

Size substitute(const Size& size, Symbol symbol, const Size& replacement) {
  return rewrite(size, [&](const Factor& factor) {
    const bool found = factor.op == Factor::Op::Symbol && factor.symbol == symbol;
    return found ? std::optional(replacement) : std::nullopt;
  });
}

bool any_factor(const Size& size, const std::function<bool(const Factor&)>& test) {
  return find_factor(size, test);
}

bool mentions(const Size& size, const Factor& factor) {
  return find_factor(size, [&](const Factor& other) { return other == factor; });
}

std::vector<Symbol> symbols(const Size& size) {
  std::vector<Symbol> found;
  any_symbol(size, [&](Symbol symbol) {
    intern(found, symbol);
    return false;
  });
  std::sort(found.begin(), found.end());
  return found;
}

bool uses(const Size& size, Symbol symbol) {
  return any_symbol(size, [&](Symbol other) { return other == symbol; });
}

bool uses(const Size& size, Symbol::Kind kind) {
  return any_symbol(size, [&](Symbol other) { return other.kind == kind; });
}

std::optional<Size> coefficient(const Size& size, Symbol symbol) {
  std::int64_t constant = 0;
  std::vector<Term> slope;
  for (const Term& term : size.terms()) {
    int found = -1;
    for (int k = 0; k < length(term.factors); ++k) {
      const Factor& factor = term.factors[k];
      if (factor.op != Factor::Op::Symbol) {
        if (uses(factor.left, symbol) || uses(factor.right, symbol)) return std::nullopt;
      } else if (factor.symbol == symbol && std::exchange(found, k) >= 0) {
        return std::nullopt;
      }
    }
    if (found < 0) continue;
    if (term.factors.size() == 1) {
      constant = term.coefficient;
    } else {
      std::vector<Factor>& factors = slope.emplace_back(term).factors;
      factors.erase(factors.begin() + found);
    }
  }
  return Size(constant, std::move(slope));
}

std::int64_t evaluate(const Size& size, const std::function<std::int64_t(Symbol)>& value) {
  return evaluate_with(size, value);
}

std::int64_t evaluate(const Size& size, std::span<const std::int64_t> dims) {
  return evaluate_with(size, [&](Symbol symbol) { return dims[symbol.id]; });
}

std::vector<std::int64_t> evaluate(const Shape& shape, std::span<const std::int64_t> dims) {
  return mapped(shape, [&](const Size& size) { return evaluate(size, dims); });
}

std::string to_string(const Size& size, std::span<const std::string> dim_names) {
  std::string text;
  const auto add = [&](std::int64_t scale, const std::string& factors) {
    std::string digits = std::to_string(scale).substr(scale < 0 ? 1 : 0);
    if (!factors.empty()) digits = digits == "1" ? "" : digits + "*";
    if (scale < 0) text += text.empty() ? "-" : " - ";
    if (scale >= 0 && !text.empty()) text += " + ";
    text += digits + factors;
  };
  const Size plain = cancelled(size);
  for (const Term& term : plain.terms()) {
    std::string factors;
    for (const Factor& factor : term.factors) {
      factors += (factors.empty() ? "" : "*") + to_string(factor, dim_names);
    }
    add(term.coefficient, factors);
  }
  if (plain.offset() != 0 || text.empty()) add(plain.offset(), "");
  return text;
}

std::string to_string(const Shape& shape, std::span<const std::string> dim_names) {
  std::string text;
  for (const Size& size : shape) text += (text.empty() ? "" : ", ") + to_string(size, dim_names);
  return "[" + text + "]";
}

}  // namespace tilefold
