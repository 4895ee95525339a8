#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "structured/program.h"

namespace tilefold::page {

using Json = nlohmann::json;

/// The user's nodes in a program or a body, each with the ops and the nests that came from it.
class SourceNodes {
 public:
  /// `ops` are the graph's own or a body's, and `program` is what they were lowered to.
  SourceNodes(const graph::Graph& graph, const graph::Nodes& ops,
              const std::vector<graph::Graph::Output>& outputs, const structured::Program& program);

  /// The number of the node that an op came from.
  int of_op(graph::NodeId id) const { return owners_[id]; }
  /// The same for one of the program's origins.
  int of_origin(int origin) const { return by_origin_.at(program_.graph_origins[origin]); }

  /// An object with the "nodes", the node behind each of the graph's "values", and the node and the
  /// type of each of the program's "buffers".
  Json to_json() const;

 private:
  struct Node {
    std::string role, label;
    bool is_fixed = false;  ///< made of constants alone
    std::vector<int> reads;
    std::vector<std::string> types;  ///< of the values that others read
    std::string graph, structured;
    std::optional<structured::BufferId> buffer;  ///< of an input or an output
  };

  /// The node with this origin, which is `fresh` if there was none.
  int with_origin(int graph_origin, Node fresh);
  void add_op(graph::NodeId id);
  void add_output(const graph::Graph::Output& output, int position);
  void add_use(int reader, graph::NodeId id);
  void add_step(const structured::Step& step);
  void name_buffer(structured::BufferId id, const Shape& shape, int node);

  const graph::Graph& graph_;
  const graph::Nodes& ops_;
  const structured::Program& program_;
  bool is_body_;
  std::vector<Node> nodes_;
  std::vector<int> owners_;       ///< by op
  std::map<int, int> by_origin_;  ///< by the graph's number
  std::vector<Json> buffers_;
};

/// A branch or a loop, without the contents of its bodies.
std::string outline(const structured::Control& control, const Facts& facts);

}  // namespace tilefold::page
