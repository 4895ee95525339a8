#include "graph/formulas.h"

#include <algorithm>
#include <unordered_map>

#include "support/containers.h"

namespace tilefold::graph {

using structured::Expr;

/// The passes after this one recurse through a nest's body.
constexpr int kMostNodes = 2048;

std::vector<Expr> FormulaBuilder::arguments(const std::vector<DType>& types) {
  int position = 0;
  return mapped(types, [&](DType type) { return body_.argument(position++, type); });
}

std::vector<Expr> FormulaBuilder::call(const ScalarFunction& function,
                                       const std::vector<Expr>& arguments) {
  const NodeId first = graph_.size();
  std::unordered_map<NodeId, Expr> varying;  // the nodes that depend on an argument
  const Values results = function(mapped(arguments, [&](Expr argument) {
    const Value zero = constant(graph_, Scalar{argument.type()});
    const Value stand_in = graph_.intern({op::Carried{graph_.size()}, {zero.id()}, zero.type()});
    varying.emplace(stand_in.id(), argument);
    return stand_in;
  }));

  const auto varies = [&](NodeId id) { return varying.contains(id); };
  const auto expression = [&](NodeId id) {
    return varies(id) ? varying.at(id) : from_outside({graph_, id});
  };
  const auto roots = mapped(results, [](Value result) { return result.id(); });
  for (const NodeId id : dependencies(graph_, roots, [&](NodeId id) { return id < first; })) {
    const Node& node = graph_[id];
    if (std::ranges::any_of(node.operands, varies)) {
      varying.emplace(id, translate(node, mapped(node.operands, expression)));
    }
  }
  return mapped(roots, expression);
}

structured::Formula FormulaBuilder::finish(const std::vector<Expr>& results) && {
  if (body_.size() > kMostNodes) graph_.fail("a formula may have at most {} ops", kMostNodes);
  return {std::move(body_), mapped(results, [](Expr result) { return result.id(); })};
}

Expr FormulaBuilder::from_outside(Value value) {
  if (value.rank() != 0) {
    graph_.fail("a formula works on single elements, but it meets an array of rank {}",
                value.rank());
  }
  if (const auto* constant = value.made_by<op::Constant>()) {
    return body_.constant(Scalar::read(value.type(), constant->tensor.data(), 0));
  }
  return body_.argument(first_capture_ + intern(captured_, value), value.type());
}

Expr FormulaBuilder::translate(const Node& node, std::vector<Expr> operands) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  if (elementwise == nullptr) {
    graph_.fail("a formula works on single elements, so it can use only elementwise functions");
  }
  return is_conversion(elementwise->op) ? body_.convert(elementwise->op, operands[0], node.type)
                                        : body_.apply(elementwise->op, std::move(operands));
}

}  // namespace tilefold::graph
