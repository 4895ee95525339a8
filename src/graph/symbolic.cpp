#include "graph/symbolic.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "graph/node.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::graph {
namespace {

namespace s = structured;

/// An integer's value, or a bool's as 0 or 1; empty where it is unknown.
using Element = std::optional<Size>;

bool holds_sizes(DType type) {
  return type == DType::Int64 || type == DType::Int32 || type == DType::Bool;
}

Element to_element(Scalar scalar) {
  return holds_sizes(scalar.type) ? Element(scalar.as_int()) : std::nullopt;
}

/// Whether arithmetic on it is far from overflowing, where tensors wrap but sizes throw.
bool is_modest(const Size& size) {
  constexpr std::int64_t kMaxNumber = std::int64_t{1} << 28;
  constexpr std::int64_t kMaxComplexity = 64;
  const auto small = [](std::int64_t number) {
    return -kMaxNumber < number && number < kMaxNumber;
  };
  return small(size.offset()) && size.complexity() <= kMaxComplexity &&
         std::all_of(size.terms().begin(), size.terms().end(),
                     [&](const Term& term) { return small(term.coefficient); });
}

class Interpreter {
 public:
  Interpreter(const s::Program& program, Facts& facts)
      : program_(program), facts_(facts), buffers_(program.buffers.size()) {}

  std::optional<std::vector<Size>> run() {
    for (const s::Step& step : program_.steps) {
      const auto* nest = std::get_if<s::Nest>(&step);
      if (nest == nullptr || !run(*nest)) return std::nullopt;
    }
    return std::move(buffers_[program_.outputs[0]]);
  }

 private:
  bool run(const s::Nest& nest) {
    const auto extents = fixed(mapped(nest.axes, [](const s::Axis& axis) { return axis.extent; }));
    if (!extents || contains(*extents, 0)) return false;
    const s::Store& store = nest.stores[0];
    const auto count = program_.buffers[store.access.buffer].count.constant();
    if (!count) return false;
    buffers_[store.access.buffer].resize(*count);
    values_.assign(nest.body.size(), std::nullopt);
    point_.assign(extents->size(), 0);
    do {
      starts_sweep_ = true;
      for (int k = 0; k < length(point_); ++k) {
        if (nest.axes[k].reduced && point_[k] != 0) starts_sweep_ = false;
      }
      for (int id = 0; id < nest.body.size(); ++id) values_[id] = compute(nest.body, id);
      // A reduction stores each partial result, and the last one stays.
      const Element position = at_point(offset(store.access));
      if (!values_[store.value] || !position || !position->constant()) return false;
      buffers_[store.access.buffer][position->offset()] = *values_[store.value];
    } while (advance(*extents));
    return true;
  }

  bool advance(const std::vector<std::int64_t>& extents) {
    for (int k = length(point_) - 1; k >= 0; --k) {
      if (++point_[k] < extents[k]) return true;
      point_[k] = 0;
    }
    return false;
  }

  Element compute(const s::Body& body, s::NodeId id) {
    const s::Node& node = body[id];
    if (!holds_sizes(node.type)) return std::nullopt;
    const auto operands =
        mapped(node.operands, [&](s::NodeId operand) { return values_[operand]; });
    return match(
        node.op, [](Scalar scalar) { return to_element(scalar); },
        [&](const s::Index& index) { return fitted(at_point(index.value), node.type); },
        [&](const s::Holds& holds) { return test(holds.predicate); },
        [&](const s::Load& load) { return read(load); },
        [&](ScalarOp op) {
          return apply(op, body[node.operands.back()].type, node.type, operands);
        },
        [&](const s::Reducer& reducer) -> Element {
          const auto op = combining_op(reducer);
          if (!op) return std::nullopt;
          if (starts_sweep_) return operands[0];
          return apply(*op, node.type, node.type, {values_[id], operands[0]});
        },
        [&](const s::Part&) { return operands[0]; }, [](const s::Argument&) { return Element(); });
  }

  static std::optional<ScalarOp> combining_op(const s::Reducer& reducer) {
    switch (reducer.kind) {
      case s::Reducer::Kind::Sum: return ScalarOp::Add;
      case s::Reducer::Kind::Product: return ScalarOp::Mul;
      case s::Reducer::Kind::Min: return ScalarOp::Min;
      case s::Reducer::Kind::Max: return ScalarOp::Max;
      default: return std::nullopt;
    }
  }

  Element at_point(const Size& expression) const {
    for (const Symbol symbol : symbols(expression)) {
      if (symbol.kind == Symbol::Kind::Node && !values_[symbol.id]) return std::nullopt;
    }
    return substitute(expression, [&](Symbol symbol) -> Size {
      if (symbol.kind == Symbol::Kind::Axis) return point_[symbol.id];
      return symbol.kind == Symbol::Kind::Node ? *values_[symbol.id] : Size(symbol);
    });
  }

  Element test(const s::Predicate& predicate) const {
    for (const Size& constraint : predicate) {
      const Element value = at_point(constraint);
      Element holds = value ? at_most(0, *value) : std::nullopt;
      if (holds != 1) return holds;
    }
    return 1;
  }

  Element read(const s::Load& load) const {
    if (Element holds = test(load.predicate); holds != 1) return holds;
    const Element position = at_point(offset(load.access));
    const s::Buffer& buffer = program_.buffers[load.access.buffer];
    // An index that is out of range is behind a check that will fail.
    if (!position || !position->constant() || position->offset() < 0 ||
        position->offset() >= buffer.count.offset()) {
      return std::nullopt;
    }
    if (buffer.role != s::Buffer::Role::Constant) {
      return buffers_[load.access.buffer][position->offset()];
    }
    return to_element(Scalar::read(buffer.type, buffer.constant.data(), position->offset()));
  }

  Element apply(ScalarOp op, DType operand_type, DType type, const std::vector<Element>& operands) {
    if (op == ScalarOp::Select) {
      return operands[0] ? operands[*operands[0] == 1 ? 1 : 2] : std::nullopt;
    }
    if (contains(operands, std::nullopt)) return std::nullopt;
    const Shape sizes = mapped(operands, [](const Element& operand) { return *operand; });
    if (const auto numbers = fixed(sizes)) {
      const auto scalars =
          mapped(*numbers, [&](std::int64_t n) { return Scalar::from_int(operand_type, n); });
      return to_element(evaluate(op, type, scalars));
    }
    if (!std::all_of(sizes.begin(), sizes.end(), is_modest)) return std::nullopt;
    return fitted(arithmetic(op, type, sizes.front(), sizes.back()), type);
  }

  Element arithmetic(ScalarOp op, DType type, const Size& a, const Size& b) const {
    switch (op) {
      case ScalarOp::Add: return a + b;
      case ScalarOp::Sub: return a - b;
      case ScalarOp::Mul: return a * b;
      case ScalarOp::Neg: return -a;
      case ScalarOp::Abs: return max(a, -a);
      case ScalarOp::Min: return min(a, b);
      case ScalarOp::Max: return max(a, b);
      case ScalarOp::Div: return quotient(a, b);
      case ScalarOp::Rem: return at_most(1, b) == 1 ? Element(a - *quotient(a, b) * b) : Element();
      case ScalarOp::Mod: return at_most(1, b) == 1 ? Element(floor_mod(a, b)) : Element();
      case ScalarOp::Equal: return equal(a, b);
      case ScalarOp::NotEqual: return negated(equal(a, b));
      case ScalarOp::Less: return at_most(a + 1, b);
      case ScalarOp::LessEqual: return at_most(a, b);
      case ScalarOp::Cast: return type == DType::Bool ? negated(equal(a, 0)) : a;
      default: return std::nullopt;
    }
  }

  /// Truncating division.
  Element quotient(const Size& a, const Size& b) const {
    if (!facts_.knows(Relation::AtMost, 0, b)) return std::nullopt;
    if (facts_.knows(Relation::AtMost, 0, a)) return floored(a, b);
    return floored(max(a, 0), b) - floored(max(-a, 0), b);
  }

  /// Division by 0 gives 0, even where the divisor would cancel.
  Size floored(const Size& a, const Size& b) const {
    if (a == 0 || !exact_quotient(a, b) || facts_.guess(Relation::AtMost, 1, b))
      return floor_div(a, b);
    return floor_div(a, b) * min(b, 1);
  }

  Element at_most(const Size& a, const Size& b) const {
    if (facts_.knows(Relation::AtMost, a, b)) return 1;
    if (facts_.knows(Relation::AtMost, b + 1, a)) return 0;
    return std::nullopt;
  }

  Element equal(const Size& a, const Size& b) const {
    if (facts_.knows(Relation::Equal, a, b)) return 1;
    if (at_most(a, b) == 0 || at_most(b, a) == 0) return 0;
    return std::nullopt;
  }

  static Element negated(const Element& truth) { return truth ? Element(1 - *truth) : truth; }

  /// Sizes do not wrap, so an int32 is a size only for the calls in which it fits.
  Element fitted(const Element& value, DType type) {
    using Limits = std::numeric_limits<std::int32_t>;
    constexpr Confidence kSure = Confidence::NearlyCertain;
    if (!value || type != DType::Int32) return value;
    const bool fits = facts_.guess(Relation::AtMost, *value, Limits::max(), kSure) &&
                      facts_.guess(Relation::AtMost, Limits::min(), *value, kSure);
    return fits ? value : std::nullopt;
  }

  const s::Program& program_;
  Facts& facts_;
  std::vector<std::vector<Size>> buffers_;
  std::vector<std::int64_t> point_;
  bool starts_sweep_ = true;
  std::vector<Element> values_;  // a Reducer node's is its state
};

}  // namespace

std::optional<std::vector<Size>> evaluate_symbolically(const s::Program& program, Facts& facts) {
  return Interpreter(program, facts).run();
}

}  // namespace tilefold::graph
