#pragma once

#include <string_view>

#include "graph/ops.h"

namespace tilefold::graph {

/// As numpy.matmul: leading axes broadcast, and a vector loses its axis.
Value matmul(Value a, Value b);

/// As numpy.einsum, for an equation such as "...ij,...jk->...ik".
Value einsum(Graph& graph, std::string_view equation, const std::vector<Value>& operands);

}  // namespace tilefold::graph
