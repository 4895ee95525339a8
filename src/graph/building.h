#pragma once

// What the ops use to check their operands and add themselves to the graph.

#include <span>
#include <string_view>

#include "graph/ops.h"

namespace tilefold::graph {

/// Adds a node, or its contents where they are small and do not depend on those of an input.
Value add_node(Op op, std::span<const Value> operands, DType type, const Shape& shape);
inline Value add_node(Op op, Value operand, DType type, const Shape& shape) {
  return add_node(std::move(op), {&operand, 1}, type, shape);
}

/// The type that all of `values` must have.
DType common_type(std::span<const Value> values);
void require_numbers(Value value);
/// For sizes that a front end gives.
void require_nonnegative(Graph& graph, const Shape& sizes);
/// Divides `a` and `b` by each unknown size among `axes` that divides both.
void cancel_axes(Size& a, Size& b, const Shape& axes);
/// What an arg-reduction over these sizes counts in. None of them may be 0.
DType position_type(Graph& graph, const Reducer& reducer, const Shape& reduced);
/// The rule of `broadcast_to`.
void require_broadcasts_to(Value value, const Shape& shape);

}  // namespace tilefold::graph
