#include "structured/body.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "shape/integers.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::structured {
namespace {

std::uint64_t hash(Node& node) {
  std::uint64_t seed = hash_combine(node.op.index(), static_cast<int>(node.type));
  const auto mix = [&](std::uint64_t value) { seed = hash_combine(seed, value); };
  for (const NodeId operand : node.operands) mix(operand);
  for_each_index(node, [&](const Size& index) { mix(index.hash()); });
  if (const auto* value = std::get_if<Scalar>(&node.op)) mix(value->bits);
  if (const auto* op = std::get_if<ScalarOp>(&node.op)) mix(static_cast<int>(*op));
  if (const auto* load = std::get_if<Load>(&node.op)) mix(load->access.buffer);
  return seed;
}

const Scalar* as_constant(Expr expr) { return std::get_if<Scalar>(&expr.body()[expr.id()].op); }

bool is_one(Expr expr) {
  const Scalar* value = as_constant(expr);
  return value && value->as_double() == 1;
}

/// Removes what always holds. False if the predicate never does.
bool prune(Predicate& predicate) {
  std::erase_if(predicate, is_nonnegative);
  std::sort(predicate.begin(), predicate.end());
  predicate.erase(std::unique(predicate.begin(), predicate.end()), predicate.end());
  return std::ranges::none_of(predicate, [](const Size& size) { return is_at_most(size, -1); });
}

NodeIds ids_of(std::span<const Expr> operands) {
  NodeIds ids;
  for (const Expr operand : operands) ids.push_back(operand.id());
  return ids;
}

/// The operand that `op` gives back unchanged, if there is one.
std::optional<Expr> passes_through(ScalarOp op, std::span<const Expr> operands) {
  if (op == ScalarOp::Select) {
    if (const Scalar* condition = as_constant(operands[0]))
      return operands[condition->bits ? 1 : 2];
    if (operands[1].id() == operands[2].id()) return operands[1];
    // A load pads with zeros by itself.
    const auto* holds = std::get_if<Holds>(&operands[0].body()[operands[0].id()].op);
    const auto* load = std::get_if<Load>(&operands[1].body()[operands[1].id()].op);
    const Scalar* fill = as_constant(operands[2]);
    if (holds && load && fill && fill->bits == 0 && holds->predicate == load->predicate)
      return operands[1];
  }
  if ((op == ScalarOp::Mul || op == ScalarOp::Div) && is_one(operands[1])) return operands[0];
  return std::nullopt;
}

/// Dividing by a power of two is multiplying by another, to the bit.
std::optional<Scalar> exact_reciprocal(ScalarOp op, Expr divisor) {
  const Scalar* value = as_constant(divisor);
  if (op != ScalarOp::Div || !value || !is_float(value->type)) return std::nullopt;
  int exponent = 0;
  const double fraction = std::frexp(value->as_double(), &exponent);
  if (std::abs(fraction) != 0.5 || std::abs(exponent) >= -std::numeric_limits<float>::min_exponent)
    return std::nullopt;
  return Scalar::from_double(value->type, 1 / value->as_double());
}

}  // namespace

Size offset(const Access& access) {
  // The scheduler asks this all the time, so the terms take their canonical form as late as can be.
  std::int64_t constant = 0;
  std::vector<Term> terms;
  for (const auto& [size, index] : access.dims) {
    if (size.constant()) {
      constant = checked_mul(constant, size.offset());
      for (Term& term : terms) term.coefficient = checked_mul(term.coefficient, size.offset());
    } else {
      const Size scaled = Size(constant, std::move(terms)) * size;
      constant = scaled.offset();
      terms = std::vector(scaled.terms().begin(), scaled.terms().end());
    }
    constant = checked_add(constant, index.offset());
    terms.insert(terms.end(), index.terms().begin(), index.terms().end());
  }
  return {constant, std::move(terms)};
}

Size element_count(const Access& access) {
  return product(mapped(access.dims, [](const Dimension& dim) { return dim.size; }));
}

void for_each_index(Node& node, const std::function<void(Size&)>& visit) {
  if (auto* index = std::get_if<Index>(&node.op)) visit(index->value);
  if (auto* holds = std::get_if<Holds>(&node.op)) std::ranges::for_each(holds->predicate, visit);
  if (auto* load = std::get_if<Load>(&node.op)) {
    for (Dimension& dim : load->access.dims) visit(dim.index);
    std::ranges::for_each(load->predicate, visit);
  }
}

std::span<const NodeId> operands_of(const Body& body, NodeId node, ScalarOp op) {
  const auto* applied = std::get_if<ScalarOp>(&body[node].op);
  if (!applied || *applied != op) return {};
  return body[node].operands;
}

NodeId& Body::slot_of(Node& node) {
  for (std::uint64_t probe = hash(node);; ++probe) {
    NodeId& id = by_hash_[probe & (by_hash_.size() - 1)];
    if (id < 0 || nodes_[id] == node) return id;
  }
}

void Body::rehash() {
  by_hash_.assign(4 * std::bit_ceil(nodes_.size() + 2), -1);
  for (NodeId id = 0; id < size(); ++id) slot_of(nodes_[id]) = id;
}

Expr Body::intern(Node node) {
  if (2 * nodes_.size() >= by_hash_.size()) rehash();
  NodeId& id = slot_of(node);
  if (id < 0) id = append(nodes_, std::move(node));
  return {*this, id};
}

Size Body::as_index(NodeId id) const {
  if (const auto* value = std::get_if<Scalar>(&nodes_[id].op)) return value->as_int();
  const auto* index = std::get_if<Index>(&nodes_[id].op);
  return index ? index->value : Symbol::node(id);
}

Expr Body::intern_indexed(Node node) {
  node.operands = {};
  for_each_index(node, [&](const Size& index) {
    for (const Symbol symbol : symbols(index)) {
      if (symbol.kind == Symbol::Kind::Node && !contains(node.operands, symbol.id))
        node.operands.push_back(symbol.id);
    }
  });
  return intern(std::move(node));
}

Expr Body::constant(Scalar value) { return intern({value, value.type}); }

Expr Body::constant(DType type, double value) { return constant(Scalar::from_double(type, value)); }

Expr Body::argument(int position, DType type) { return intern({Argument{position}, type}); }

Expr Body::index(const Size& value, DType type) {
  if (value.constant()) return constant(Scalar::from_int(type, value.offset()));
  return intern_indexed({Index{value}, type});
}

Expr Body::holds(Predicate predicate) {
  const bool may_hold = prune(predicate);
  if (!may_hold || predicate.empty()) return constant(DType::Bool, may_hold ? 1 : 0);
  return intern_indexed({Holds{std::move(predicate)}, DType::Bool});
}

Expr Body::load(Access access, DType type, Predicate predicate) {
  const auto is_empty = [](const Dimension& dim) { return dim.size == 0; };
  if (!prune(predicate) || std::ranges::any_of(access.dims, is_empty)) return constant(type, 0);
  std::erase_if(access.dims, [](const Dimension& dim) { return dim.size == 1; });
  return intern_indexed({Load{std::move(access), std::move(predicate)}, type});
}

Expr Body::apply(ScalarOp op, std::vector<Expr> operands) {
  if (const std::optional<Expr> same = passes_through(op, operands)) return *same;
  if (op == ScalarOp::Select) {
    // Fusing a producer into padding nests two selects on one condition.
    const std::span<const NodeId> inner = operands_of(*this, operands[1].id(), op);
    if (!inner.empty() && inner[0] == operands[0].id()) operands[1] = Expr(*this, inner[1]);
  }
  if (op == ScalarOp::Fma && is_one(operands[1])) {
    // A factor of 1 marks a sum's element, which enters without rounding if it is a product.
    const std::span<const NodeId> factors = operands_of(*this, operands[0].id(), ScalarOp::Mul);
    if (!factors.empty()) operands = {{*this, factors[0]}, {*this, factors[1]}, operands[2]};
  }
  const DType type = operands.back().type();
  if (is_half(type) && op != ScalarOp::Select) {
    for (Expr& operand : operands) operand = cast(operand, DType::Float32);
    const Expr wide = apply(op, std::move(operands));
    return is_comparison(op) ? wide : convert(ScalarOp::Narrow, wide, type);
  }
  if (const std::optional<Scalar> factor = exact_reciprocal(op, operands.back()))
    return apply(ScalarOp::Mul, {operands[0], constant(*factor)});
  const DType result = is_comparison(op) ? DType::Bool : type;
  if (std::ranges::all_of(operands, as_constant)) {
    return constant(evaluate(op, result, mapped(operands, [](Expr x) { return *as_constant(x); })));
  }
  return intern({op, result, ids_of(operands)});
}

Expr Body::convert(ScalarOp op, Expr operand, DType to) {
  if (operand.type() == to) return operand;
  if (const Scalar* value = as_constant(operand)) return constant(evaluate(op, to, {value, 1}));
  const Node& source = nodes_[operand.id()];
  // An index that is made in the narrow type needs no wide lanes.
  if (const auto* wide = std::get_if<Index>(&source.op);
      wide && is_integer(to) && size_of(to) <= size_of(source.type))
    return index(Size(wide->value), to);
  if (const auto* inner = std::get_if<ScalarOp>(&source.op); inner && op != ScalarOp::Bitcast) {
    const Expr original(*this, source.operands.front());
    const bool was_widened =
        *inner == ScalarOp::Cast && is_half(original.type()) && source.type == DType::Float32;
    if (original.type() == to && (*inner == ScalarOp::Narrow || was_widened)) return original;
  }
  return intern({op, to, ids_of({&operand, 1})});
}

std::vector<Expr> Body::reduce(const Reducer& reducer, std::span<const Expr> operands) {
  const Expr state = intern({reducer, operands.front().type(), ids_of(operands)});
  std::vector<Expr> parts;
  parts.reserve(operands.size());
  for (const Expr operand : operands) {
    parts.push_back(intern({Part{length(parts)}, operand.type(), ids_of({&state, 1})}));
  }
  return parts;
}

Expr Body::add(Node node) {
  return match(
      node.op, [&](const Index& op) { return index(op.value, node.type); },
      [&](Holds& op) { return holds(std::move(op.predicate)); },
      [&](Load& op) { return load(std::move(op.access), node.type, std::move(op.predicate)); },
      [&](ScalarOp op) {
        auto operands = mapped(node.operands, [&](NodeId id) { return Expr(*this, id); });
        return is_conversion(op) ? convert(op, operands.front(), node.type)
                                 : apply(op, std::move(operands));
      },
      [&](const auto&) { return intern(node); });
}

std::vector<Expr> Body::call(const Formula& formula, std::span<const Expr> arguments) {
  std::vector<Expr> values;
  for (Node node : formula.body) {
    for (NodeId& operand : node.operands) operand = values[operand].id();
    const auto* argument = std::get_if<Argument>(&node.op);
    values.push_back(argument ? arguments[argument->position] : add(node));
  }
  return mapped(formula.results, [&](NodeId id) { return values[id]; });
}

void Body::change_ops(const std::function<void(Node&)>& change) {
  std::ranges::for_each(nodes_, change);
  rehash();
}

Expr apply(ScalarOp op, Expr a) { return a.body().apply(op, {a}); }

Expr apply(ScalarOp op, Expr a, Expr b) { return a.body().apply(op, {a, b}); }

Expr cast(Expr a, DType to) { return a.body().convert(ScalarOp::Cast, a, to); }

Expr bitcast(Expr a, DType to) { return a.body().convert(ScalarOp::Bitcast, a, to); }

Expr select(Expr condition, Expr then, Expr otherwise) {
  return condition.body().apply(ScalarOp::Select, {condition, then, otherwise});
}

Expr like(Expr model, double value) { return model.body().constant(model.type(), value); }

}  // namespace tilefold::structured
