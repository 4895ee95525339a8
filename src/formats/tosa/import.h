#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/mlir/syntax.h"
#include "formats/tosa/survey.h"
#include "graph/graph.h"

namespace tilefold::tosa {

using graph::Value;

/// Adds one function's operations to a graph. Each call of a function has an importer of its own.
class Importer {
 public:
  Importer(const mlir::Module& module, const Survey& survey, const mlir::Function& function,
           graph::Graph& graph);

  /// Imports a region of the function on these arguments, and gives its results. Those that the
  /// survey found no need for are empty handles. A region may be imported more than once.
  std::vector<Value> import(const mlir::Region& region, std::span<const Value> arguments);
  /// Imports the function that `call` calls.
  std::vector<Value> import_callee(const mlir::Operation& call, std::span<const Value> arguments);

  const mlir::Module& module() const { return module_; }
  graph::Graph& graph() const { return graph_; }
  Value value(mlir::ValueId id) const { return values_[id]; }
  const mlir::Type& type(mlir::ValueId id) const { return function_.values[id].type; }

 private:
  void import(const mlir::Operation& op);
  /// `what` reads as in "result".
  void define(std::span<const mlir::ValueId> ids, std::span<const Value> values,
              std::string_view what);

  const mlir::Module& module_;
  const Survey& survey_;
  const mlir::Function& function_;
  graph::Graph& graph_;
  std::vector<Value> values_;
};

}  // namespace tilefold::tosa
