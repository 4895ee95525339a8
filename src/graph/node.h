#pragma once

// The ops of the graph level. An op holds only what its operands and its result's shape do not say.

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "routines/routine.h"
#include "shape/facts.h"
#include "shape/scope.h"
#include "shape/signature.h"
#include "structured/reducer.h"
#include "structured/scalar_op.h"
#include "structured/tile_shape.h"
#include "support/flow.h"
#include "tilefold/tensor.h"

namespace tilefold::graph {

using NodeId = int;
using Axes = std::vector<int>;

struct WindowAxis {
  Size size = 1;
  std::int64_t stride = 1, dilation = 1;
  Size count;  ///< how many windows; the caller has padded so that all of them fit

  bool operator==(const WindowAxis&) const = default;
};

struct Body;
struct Definition;

namespace op {

struct Input {
  int position;
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor tensor;
  /// Small constants compare by content and large ones by address.
  bool operator==(const Constant& other) const;
};

/// A small tensor whose elements are size expressions, not all of them constant.
struct Sizes {
  std::vector<Size> elements;
  bool operator==(const Sizes&) const = default;
};

struct Iota {
  bool operator==(const Iota&) const = default;
};

struct Elementwise {
  ScalarOp op;
  bool operator==(const Elementwise&) const = default;
};

/// The result lacks the reduced axes.
struct Reduce {
  structured::Reducer reducer;
  Axes axes;  ///< ascending
  /// What an arg-reduction counts positions in.
  DType position_type = DType::Int64;
  bool operator==(const Reduce&) const = default;
};

/// A sum of products of one or two operands. `labels` gives the loop that each operand's axes
/// follow: the result's axes come first, and the loops with `summed` extents after them.
struct Contract {
  std::vector<Axes> labels;
  Shape summed;
  bool operator==(const Contract&) const = default;
};

/// A user's own structured op. The node's value is its first result.
struct Defined {
  std::shared_ptr<const Definition> definition;
  bool operator==(const Defined&) const = default;
};

struct Windows {
  std::vector<std::int64_t> strides, dilations;
  bool operator==(const Windows&) const = default;
};

struct Reshape {
  bool operator==(const Reshape&) const = default;
};

struct Transpose {
  Axes permutation;
  bool operator==(const Transpose&) const = default;
};

struct Broadcast {
  bool operator==(const Broadcast&) const = default;
};

struct Slice {
  int axis;
  Size start;
  std::int64_t step;
  bool operator==(const Slice&) const = default;
};

/// (value, fill)
struct Pad {
  Shape before;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

/// (data, indices...)
struct Gather {
  static constexpr int kIndexed = -1;
  /// For each axis of the data, the result's axis that it follows, or kIndexed for the next
  /// operand.
  Axes follows;
  bool operator==(const Gather&) const = default;
};

/// The node's value is the routine's first result.
struct Call {
  Routine routine;
  bool operator==(const Call&) const = default;
};

/// An if or a loop. The node's value is its first result.
struct Control {
  Flow flow;
  std::vector<std::shared_ptr<const Body>> bodies;
  std::vector<Port> results;
  Scope scope;
  bool operator==(const Control& other) const { return bodies == other.bodies; }
};

/// A result after the first of its operand, a Call, a Control or a Defined.
struct Result {
  int position;
  bool operator==(const Result&) const = default;
};

/// (initial value). Stands for what a loop carries, or for a formula's argument, while the bodies
/// or the formula are being built.
struct Carried {
  NodeId id;  ///< its own, so that it equals no other
  bool operator==(const Carried&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Constant, op::Sizes, op::Iota, op::Elementwise, op::Reduce,
                        op::Contract, op::Defined, op::Windows, op::Reshape, op::Transpose,
                        op::Broadcast, op::Slice, op::Pad, op::Concat, op::Gather, op::Call,
                        op::Control, op::Result, op::Carried>;

struct Node {
  Op op;
  std::vector<NodeId> operands;  ///< earlier nodes
  DType type = DType::Float32;
  Shape shape;
  int origin = 0;  ///< into `Graph::origins`
  /// Whether it is made of constants alone, by no routine. `Graph::intern` sets this.
  bool is_fixed = false;
  std::optional<structured::TileShape> tile_shape;
};

using Nodes = std::deque<Node>;  // references stay valid while nodes are added

/// A part of a graph that uses no value from outside but by its Input nodes, which come first.
struct Body {
  Nodes nodes;
  std::vector<NodeId> results;  ///< none if no call can pass its checks
  std::vector<Check> checks;
};

/// Tensors and computations up to this many elements are small: cheap to compare and to fold.
inline constexpr std::int64_t kSmallCount = 4096;

/// All the size expressions in a node: its shape, then those of its op.
std::vector<Size> sizes(const Node& node);

/// Whether two nodes compute the same thing in the same tiles, wherever they came from.
bool equivalent(const Node& a, const Node& b);
/// The same for equivalent nodes.
std::uint64_t hash(const Node& node);

/// The shape as numbers, if all its sizes are constants.
std::optional<std::vector<std::int64_t>> fixed(const Shape& shape);

}  // namespace tilefold::graph
