#pragma once

#include "graph/graph.h"
#include "structured/program.h"

namespace tilefold::graph {

/// Turns each node that an output needs into a loop nest or a call, with a buffer for its result.
/// A reshape becomes nothing: it shares its operand's buffer. Fusing is left to the next level.
structured::Program lower(const Graph& graph);

}  // namespace tilefold::graph
