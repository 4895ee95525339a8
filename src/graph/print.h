#pragma once

#include <string>

#include "graph/graph.h"

namespace tilefold::graph {

/// As in "float32[batch, 384]".
std::string type_text(const Graph& graph, const Node& node);

/// The line that defines one of `nodes`, which are the graph's own or a body's. It leaves out the
/// bodies of a branch or a loop.
std::string line_of(const Graph& graph, const Nodes& nodes, NodeId id);

}  // namespace tilefold::graph
