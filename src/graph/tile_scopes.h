#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/node.h"

namespace tilefold::graph {

class Graph;

/// The tile shapes that are in force while a graph is being built.
class TileScopes {
 public:
  /// An Error if no op can be done in tiles of this shape.
  void open(const Graph& graph, structured::TileShape shape);
  /// Ends scopes, innermost first, until no more than `depth` are open.
  void close_to(int depth);
  int depth() const { return static_cast<int>(open_.size()); }

  /// The innermost shape that suits the node, which is about to join the graph.
  std::optional<structured::TileShape> shape_for(const Graph& graph, const Node& node);

  /// An Error if a scope has ended without an op that its shape suits.
  void require_all_used() const;

 private:
  struct Scope {
    structured::TileShape shape;
    std::string origin;
    bool is_used = false;
  };

  std::vector<Scope> open_;
  std::optional<Scope> unused_;
};

}  // namespace tilefold::graph
