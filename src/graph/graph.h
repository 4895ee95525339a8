#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/node.h"
#include "graph/tile_scopes.h"
#include "shape/facts.h"
#include "shape/signature.h"

namespace tilefold::graph {

class Graph;

/// A tensor that a graph computes. It is a cheap handle, valid until the graph is moved or
/// simplified.
class Value {
 public:
  Value() = default;
  Value(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  DType type() const { return node().type; }
  int rank() const { return static_cast<int>(node().shape.size()); }
  /// Sizes are simplified by the facts known so far. `axis` may be negative.
  Shape shape() const;
  Size size(int axis) const;

  Value operand(int position) const { return {*graph_, node().operands[position]}; }
  /// The op that computes it, if that is a `T`.
  template <typename T>
  const T* made_by() const {
    return std::get_if<T>(&node().op);
  }

  bool operator==(const Value&) const = default;

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = 0;
};

/// The graph's structure depends on what a call passes. This is no mistake: the driver builds the
/// graph again, with more of the inputs fixed. It names at least one input that is not fixed yet.
struct NeedsSpecialization : std::exception {
  std::vector<std::string> contents;  ///< the inputs that must become constants
  std::vector<std::string> shapes;    ///< the inputs whose shapes must be fixed

  const char* what() const noexcept override { return "the graph needs specialising"; }
};

/// An integer that has become a size. The nodes from `first` on will be the body of a `Flow::With`.
struct Measure {
  NodeId value = 0, first = 0;
  Symbol symbol;
  std::string origin;
  std::string rule;  ///< what a negative value breaks
};

/// Tensor ops in order of dependence. The functions of ops.h add to it.
class Graph {
 public:
  struct Output {
    std::string name;
    NodeId node;
    std::optional<Port> deposited;  ///< what the caller gets, if the node is only a ticket for it
  };

  /// Its facts decline guesses that are less sure than `needed`.
  explicit Graph(Confidence needed = Confidence::Certain) : facts_(needed) {}

  Facts& facts() { return facts_; }
  const Facts& facts() const { return facts_; }
  TileScopes& tile_scopes() { return tile_scopes_; }
  const TileScopes& tile_scopes() const { return tile_scopes_; }

  /// Each size is a constant or a fresh symbol from `facts().add_dim`.
  Value add_input(std::string name, DType type, Shape shape);
  void add_output(std::string name, Value value, std::optional<Port> deposited = {});
  /// Adds a node as it is, unless an equivalent one exists. It comes from the current origin, and
  /// takes the tile shape in force.
  Value intern(Node node);
  /// Keeps `intern` from reusing the nodes from `first` on, which belong to a finished body.
  void retire(NodeId first);
  /// Those whose bodies are still being built, outermost first.
  std::vector<Measure>& measures() { return measures_; }

  /// Names the user's node that the nodes added from now on come from, as in
  /// `node "scores" (MatMul)`.
  void set_origin(std::string origin);
  /// `set_origin` will call this, and so once for each of the user's nodes.
  void set_poll(Poll poll) { poll_ = std::move(poll); }
  const std::string& origin() const { return origins_.back(); }
  /// `text` with the origin in front, as the facts take their rules.
  std::string rule(std::string_view text) const;

  /// Reports a mistake in the user's current node.
  [[noreturn]] void fail(std::string_view message) const;
  template <typename First, typename... Rest>
  [[noreturn]] void fail(fmt::format_string<First, Rest...> format, First&& first,
                         Rest&&... rest) const {
    fail(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
  }

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Nodes& nodes() const { return nodes_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  const std::vector<std::string>& origins() const { return origins_; }

 private:
  friend void prune(Graph& graph);

  Facts facts_;
  TileScopes tile_scopes_;
  Nodes nodes_;
  std::unordered_multimap<std::uint64_t, NodeId> by_hash_;
  std::vector<Measure> measures_;
  std::vector<Port> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::string> origins_{""};
  Poll poll_;
};

inline const Node& Value::node() const { return (*graph_)[id_]; }

/// The nodes that `roots` depend on, and the roots themselves, in the graph's order. The search
/// does not go on to the operands of a leaf.
std::vector<NodeId> dependencies(const Graph& graph, std::vector<NodeId> roots,
                                 const std::function<bool(NodeId)>& is_leaf = {});

/// Whether a branch, a loop or a size from data has a part in the value, so that no specialisation
/// can make it constant.
bool is_decided_by_running(Value value);

/// Asks for what it takes to make the contents of `nodes` and the values of `sizes` constant.
/// Returns if they are constant already.
void specialize(const Graph& graph, std::vector<NodeId> nodes, std::vector<Size> sizes);

/// Removes the nodes that no output needs. Inputs stay.
void prune(Graph& graph);

/// Throws an InternalError unless each node has the operands that its op takes.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);

}  // namespace tilefold::graph
