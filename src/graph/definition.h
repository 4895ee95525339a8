#pragma once

// A user's own structured ops and reducers.

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/ops.h"
#include "structured/body.h"

namespace tilefold::graph {

/// `offset`, plus each loop's position times its stride.
struct Affine {
  Size offset;
  Shape strides;
};

/// The element of a tensor that each point of the loops reads: an index for each of its axes.
using IndexMap = std::vector<Affine>;

/// What an `op::Defined` computes. Its kept loops are the node's axes, and the reduced ones follow.
struct Definition {
  Shape reduced;
  std::vector<Affine> positions;
  std::vector<IndexMap> maps;  ///< one for each operand
  /// Its arguments are the positions and then the operands' elements. It may have one reducer.
  structured::Formula formula;
};

std::vector<DType> result_types(const Definition& definition);
/// All the size expressions in it.
std::vector<Size> sizes(const Definition& definition);

/// Builds elementwise ops on values of rank 0.
using ScalarFunction = std::function<Values(const Values&)>;

struct ReducerRecipe {
  std::string name;
  ScalarFunction identity;  ///< of nothing; gives constants
  ScalarFunction combine;   ///< of an earlier state's parts and then a later one's
  ScalarFunction finish;    ///< of a state's parts; gives the op's results
  bool is_commutative = false;
};

struct OpRecipe {
  Shape kept, reduced;
  std::vector<Affine> positions;
  Values operands;
  std::vector<IndexMap> maps;
  /// Of the positions, as int64, and then the operands' elements. It gives the result, or else the
  /// state that the element enters the reducer as. It and `finish` may also use any value of rank 0
  /// from outside.
  ScalarFunction element;
  std::variant<std::monostate, Reducer, ReducerRecipe> reducer;
};

/// The op's results. Each call checks that all indices stay inside their operands.
Values defined(Graph& graph, const OpRecipe& recipe);

}  // namespace tilefold::graph
