#pragma once

// Turning elementwise ops on values of rank 0 into a formula.

#include <vector>

#include "graph/definition.h"

namespace tilefold::graph {

class FormulaBuilder {
 public:
  /// Values that a function uses from outside become the arguments from `first_capture` on.
  FormulaBuilder(Graph& graph, int first_capture) : graph_(graph), first_capture_(first_capture) {}

  std::vector<structured::Expr> arguments(const std::vector<DType>& types);
  const Values& captured() const { return captured_; }

  /// Builds `function` on stand-ins for `arguments`, and gives its results in the formula.
  std::vector<structured::Expr> call(const ScalarFunction& function,
                                     const std::vector<structured::Expr>& arguments);

  structured::Formula finish(const std::vector<structured::Expr>& results) &&;

 private:
  structured::Expr from_outside(Value value);
  structured::Expr translate(const Node& node, std::vector<structured::Expr> operands);

  Graph& graph_;
  int first_capture_;
  structured::Body body_;
  Values captured_;
};

}  // namespace tilefold::graph
