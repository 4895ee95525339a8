#pragma once

// Gathers, scatters and masks. Axes count from the front. Unless a comment says otherwise, a
// negative index counts from the back and one out of range fails the call.

#include "graph/ops.h"

namespace tilefold::graph {

/// Replaces `axis` by the axes of `indices`, as numpy.take does.
Value take(Value value, Value indices, int axis);
/// `take` for int64 indices that are known to lie in [0, size).
Value take_unchecked(Value value, Value indices, int axis);
/// The result has the shape of `indices`, which say where along `axis` each element comes from.
Value take_along_axis(Value value, Value indices, int axis);
/// The last axis of `indices` holds coordinates for the axes that follow the shared `batch_rank`.
Value take_points(Value value, Value indices, int batch_rank);
/// Replaces one axis for each of `indices`, from `axis` on, by the shape that those broadcast to.
Value take_at(Value value, const std::vector<Value>& indices, int axis);
/// Where each of `values` would go in the sorted vector `table`: before its equals, or after them.
/// NaN is the greatest value.
Value search_sorted(Value table, Value values, bool after_equals);
/// Reverses the first `lengths[b]` steps of each sequence b.
Value reverse_sequences(Value value, Value lengths, int batch_axis, int time_axis);

/// How updates meet the element that they land on. A mean counts that element too, and rounds down
/// for integers.
enum class Update : std::uint8_t { Replace, Add, Mul, Min, Max, Mean };

/// The inverses of `take_along_axis` and `take_points`.
Value put_along_axis(Value data, Value indices, Value updates, int axis, Update update);
Value put_points(Value data, Value indices, Value updates, Update update);
/// The inverse of `take_at` on the leading axes.
Value put_at(Value data, const std::vector<Value>& indices, Value updates, Update update);
/// Writes `updates` along `axis`, from `starts[b]` on for each b of axis 0. No start is negative
/// unless the axis is `circular`.
Value put_runs(Value data, Value starts, Value updates, int axis, bool circular);

/// A bool tensor with a new `axis` of size `depth`. An index out of range selects nothing.
Value one_hot(Value indices, const Size& depth, int axis);
/// Column less row for each element of the last two axes of `shape`.
Value diagonal_numbers(Graph& graph, const Shape& shape);

}  // namespace tilefold::graph
