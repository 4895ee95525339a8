#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "shape/size.h"
#include "structured/node_ids.h"
#include "structured/reducer.h"
#include "structured/scalar_op.h"

namespace tilefold::structured {

using BufferId = int;

struct Dimension {
  Size size;
  Size index;  ///< affine in the nest's axes and nodes, and in [0, size) wherever it is used

  bool operator==(const Dimension&) const = default;
};

/// One element of a buffer. A buffer has no shape of its own: each access views it as a dense
/// row-major array of any shape with the right count, so a reshape costs nothing.
struct Access {
  BufferId buffer = 0;
  std::vector<Dimension> dims;

  bool operator==(const Access&) const = default;
};

/// The element's position in the flat buffer.
Size offset(const Access& access);
/// How many elements the view has.
Size element_count(const Access& access);

/// Holds where each of its affine expressions is at least 0.
using Predicate = std::vector<Size>;

/// An operand of a body that stands for a function, such as a reducer's `combine`.
struct Argument {
  int position;
  bool operator==(const Argument&) const = default;
};

/// The value of a size or index expression, as an integer of the node's type.
struct Index {
  Size value;
  bool operator==(const Index&) const = default;
};

struct Holds {
  Predicate predicate;
  bool operator==(const Holds&) const = default;
};

/// Gives 0, and touches no memory, where the predicate fails.
struct Load {
  Access access;
  Predicate predicate;
  bool operator==(const Load&) const = default;
};

/// One part of the state that the operand, a Reducer node, ends with.
struct Part {
  int position;
  bool operator==(const Part&) const = default;
};

struct Node {
  /// A Reducer node combines its operands, one for each part of the state, over all the nest's
  /// reduced axes. Only Part nodes use it.
  std::variant<Scalar, Argument, Index, Holds, Load, ScalarOp, Reducer, Part> op;
  DType type = DType::Bool;
  /// Earlier nodes. For Index, Holds and Load they are the Node symbols in their expressions.
  NodeIds operands;

  bool operator==(const Node&) const = default;
};

/// Visits the expressions of an Index, Holds or Load node that may use axes and nodes.
void for_each_index(Node& node, const std::function<void(Size&)>& visit);

class Body;
struct Formula;

/// A node of a body under construction.
class Expr {
 public:
  Expr(Body& body, NodeId id) : body_(&body), id_(id) {}
  Body& body() const { return *body_; }
  NodeId id() const { return id_; }
  DType type() const;

 private:
  Body* body_;
  NodeId id_;
};

/// Scalar computations in order of dependence. Adding a node folds constants and reuses an equal
/// node. Arithmetic on half types becomes float32 arithmetic and a Narrow.
class Body {
 public:
  Expr constant(Scalar value);
  Expr constant(DType type, double value);
  Expr argument(int position, DType type);
  Expr index(const Size& value, DType type = DType::Int64);
  Expr holds(Predicate predicate);
  Expr load(Access access, DType type, Predicate predicate = {});
  Expr apply(ScalarOp op, std::vector<Expr> operands);
  /// Cast, Bitcast or Narrow.
  Expr convert(ScalarOp op, Expr operand, DType to);
  /// The parts of the final state. Operands must not have a half type.
  std::vector<Expr> reduce(const Reducer& reducer, std::span<const Expr> operands);
  /// Adds a node whose operands and Node symbols are of this body, by way of the functions above.
  Expr add(Node node);
  /// Adds the formula's nodes, and gives its results.
  std::vector<Expr> call(const Formula& formula, std::span<const Expr> arguments);
  /// Lets `change` give each node another op of the same operands and type. Ids stay.
  void change_ops(const std::function<void(Node&)>& change);

  /// An int64 node that is never negative, as an index expression.
  Size as_index(NodeId id) const;

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  Expr intern(Node node);
  Expr intern_indexed(Node node);
  /// Where `by_hash_` has an equal node, or would have it.
  NodeId& slot_of(Node& node);
  void rehash();

  std::vector<Node> nodes_;
  std::vector<NodeId> by_hash_;  ///< a table with open addressing, in which -1 is free
};

inline DType Expr::type() const { return (*body_)[id_].type; }

/// The operands of the node if it applies `op`, and otherwise none.
std::span<const NodeId> operands_of(const Body& body, NodeId node, ScalarOp op);

/// A function of scalars: a body of Argument, Scalar and ScalarOp nodes, and its results.
struct Formula {
  Body body;
  std::vector<NodeId> results;
};

// Shorthand for formulas. A plain number takes the other operand's type.
Expr apply(ScalarOp op, Expr a);
Expr apply(ScalarOp op, Expr a, Expr b);
Expr cast(Expr a, DType to);
Expr bitcast(Expr a, DType to);
Expr select(Expr condition, Expr then, Expr otherwise);
Expr like(Expr model, double value);

inline Expr operator+(Expr a, Expr b) { return apply(ScalarOp::Add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(ScalarOp::Sub, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(ScalarOp::Mul, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(ScalarOp::Div, a, b); }
inline Expr operator&(Expr a, Expr b) { return apply(ScalarOp::And, a, b); }
inline Expr operator|(Expr a, Expr b) { return apply(ScalarOp::Or, a, b); }
inline Expr operator<(Expr a, Expr b) { return apply(ScalarOp::Less, a, b); }
inline Expr operator<=(Expr a, Expr b) { return apply(ScalarOp::LessEqual, a, b); }
inline Expr operator!(Expr a) { return apply(ScalarOp::Not, a); }

}  // namespace tilefold::structured
