#include "graph/composites/indexing.h"

#include <utility>

#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::graph {
namespace {

using Sources = std::vector<std::variant<Value, int>>;

/// Sources for a gather in which every axis follows the result's axis of the same number.
Sources in_place(int rank) {
  const Axes axes = axis_range(0, rank);
  return {axes.begin(), axes.end()};
}

/// The index, if there is one that is known, and small enough for arithmetic on sizes.
std::optional<std::int64_t> single_index(Value indices) {
  if (indices.type() != DType::Int32 && indices.type() != DType::Int64) return std::nullopt;
  const std::optional<Tensor> known = known_contents(indices);
  if (!known || known->count() != 1) return std::nullopt;
  const std::int64_t index = Scalar::read(known->type(), known->data(), 0).as_int();
  return std::in_range<std::int32_t>(index) ? std::optional(index) : std::nullopt;
}

Shape taken_shape(Value value, Value indices, int axis) {
  return joined(joined(sizes_between(value, 0, axis), indices.shape()),
                sizes_between(value, axis + 1, value.rank()));
}

void require_indices_within(Value data, Value indices, int axis) {
  require_rank(indices, data.rank(), "the index tensor");
  for (int other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    require_at_most(data.graph(), indices.size(other), data.size(other),
                    "the indices may be larger than the data only along the indexed axis");
  }
}

/// Splits the last axis of `indices` into checked coordinates for the axes of `data` from `first`.
std::vector<Value> coordinates(Value data, Value indices, int first) {
  require_rank_at_least(indices, first + 1, "the index tensor");
  const int last = indices.rank() - 1;
  const std::int64_t count = fixed_size(data.graph(), indices.size(last));
  if (count > data.rank() - first) {
    data.graph().fail("an index has {} coordinates, but the data has {} axes to index", count,
                      data.rank() - first);
  }
  return mapped(axis_range(0, static_cast<int>(count)), [&](int k) {
    return checked_indices(squeeze(slice(indices, last, k, 1), {last}), data.size(first + k), true);
  });
}

/// Checked coordinates for the axes of `data` from `first`, and the shape that they broadcast to.
std::pair<std::vector<Value>, Shape> checked_points(Value data, std::vector<Value> indices,
                                                    int first) {
  Shape points;
  for (int k = 0; k < length(indices); ++k) {
    points = broadcast_shapes(data.graph(), points, indices[k].shape());
    indices[k] = checked_indices(indices[k], data.size(first + k), true);
  }
  return {indices, points};
}

/// `places` are in-range coordinates for the axes from `first`. The result's shape is `front` and
/// then the axes of `value` that follow those.
Value gather_points(Value value, const std::vector<Value>& places, int first, const Shape& front) {
  const Shape rest = sizes_between(value, first + length(places), value.rank());
  Sources sources = in_place(first);
  for (const Value place : places) sources.emplace_back(with_trailing_axes(place, length(rest)));
  for (int axis = 0; axis < length(rest); ++axis) sources.emplace_back(length(front) + axis);
  return gather(value, sources, joined(front, rest));
}

/// Whether `a` sorts before `b`.
Value precedes(Value a, Value b) {
  if (!is_float(a.type())) return less(a, b);
  return where(is_nan(b), equal(a, a), less(a, b));
}

Value scatter_mean(Value data, Value rows, Value updates) {
  const DType type = is_float(data.type())          ? DType::Float64
                     : data.type() == DType::UInt64 ? DType::UInt64
                                                    : DType::Int64;
  if (data.type() == DType::Bool) data.graph().fail("bool tensors have no mean");
  const auto total = [&](Value first, Value rest) {
    return scatter(first, rows, rest, Scatter::Kind::Add);
  };
  const Value own = cast(data, type), added = cast(updates, type), one = like(own, 1);
  const Value count =
      total(broadcast_to(one, {data.size(0), 1}), broadcast_to(one, {rows.size(0), 1}));
  // Dividing each term first keeps the sum in range. Integers carry their remainders separately.
  const Value added_count = take_unchecked(count, rows, 0);
  Value mean = total(own / count, added / added_count);
  if (!is_float(type)) {
    const Value remainders = total(elementwise(ScalarOp::Rem, {own, count}),
                                   elementwise(ScalarOp::Rem, {added, added_count}));
    mean = mean + floor_divide(remainders, count);
  }
  return cast(mean, data.type());
}

Value scatter_rows(Value data, Value rows, Value updates, Update update) {
  switch (update) {
    case Update::Replace: return scatter(data, rows, updates, Scatter::Kind::Replace);
    case Update::Add: return scatter(data, rows, updates, Scatter::Kind::Add);
    case Update::Mul: return scatter(data, rows, updates, Scatter::Kind::Mul);
    case Update::Min: return scatter(data, rows, updates, Scatter::Kind::Min);
    case Update::Max: return scatter(data, rows, updates, Scatter::Kind::Max);
    case Update::Mean: break;
  }
  return scatter_mean(data, rows, updates);
}

/// `places` are in-range coordinates for the leading axes of `data`, and broadcast to `points`.
Value put(Value data, const std::vector<Value>& places, const Shape& points, Value updates,
          Update update) {
  Graph& graph = data.graph();
  const int indexed = length(places);
  require_shape(updates, joined(points, sizes_between(data, indexed, data.rank())),
                "the update tensor");
  Value row = places.empty() ? size_value(graph, 0) : places[0];
  for (int axis = 1; axis < indexed; ++axis) {
    row = row * size_value(graph, data.size(axis)) + places[axis];
  }
  const Value rows = reshape(broadcast_to(row, points), {product(points)});
  const Value result =
      scatter_rows(flatten(data, indexed), rows, flatten(updates, length(points)), update);
  return reshape(result, data.shape());
}

std::vector<Value> all_positions(Graph& graph, const Shape& shape) {
  return mapped(axis_range(0, length(shape)),
                [&](int axis) { return positions(graph, shape, axis); });
}

}  // namespace

Value take(Value value, Value indices, int axis) {
  const Size size = value.size(axis);
  const std::optional<std::int64_t> index = single_index(indices);
  if (!index) return take_unchecked(value, checked_indices(indices, size, true), axis);
  // One known index is a view.
  require_at_most(value.graph(), *index < 0 ? -*index : *index + 1, size,
                  fmt::format("index {} must not be out of range", *index));
  const Value element = slice(value, axis, *index < 0 ? size + *index : Size(*index), 1);
  return reshape(element, taken_shape(value, indices, axis));
}

Value take_unchecked(Value value, Value indices, int axis) {
  Sources sources = in_place(value.rank());
  sources[axis] = with_trailing_axes(indices, value.rank() - 1 - axis);
  for (int later = axis + 1; later < value.rank(); ++later) {
    sources[later] = later - 1 + indices.rank();
  }
  return gather(value, sources, taken_shape(value, indices, axis));
}

Value take_along_axis(Value value, Value indices, int axis) {
  for (int other = 0; other < std::min(value.rank(), indices.rank()); ++other) {
    // Equal sizes let the gather share its loops with the producer of `value`.
    if (other != axis && !indices.size(other).constant() && !value.size(other).constant()) {
      value.graph().facts().guess(Relation::Equal, indices.size(other), value.size(other));
    }
  }
  require_indices_within(value, indices, axis);
  Sources sources = in_place(value.rank());
  sources[axis] = checked_indices(indices, value.size(axis), true);
  return gather(value, sources, indices.shape());
}

Value take_points(Value value, Value indices, int batch_rank) {
  require_rank_at_least(value, batch_rank + 1, "the data");
  const std::vector<Value> places = coordinates(value, indices, batch_rank);
  for (int axis = 0; axis < batch_rank; ++axis) {
    require_equal(value.graph(), value.size(axis), indices.size(axis),
                  "the batch sizes must be equal");
  }
  return gather_points(value, places, batch_rank, sizes_between(indices, 0, indices.rank() - 1));
}

Value take_at(Value value, const std::vector<Value>& indices, int axis) {
  if (indices.size() == 1) return take(value, indices[0], axis);
  const auto [places, points] = checked_points(value, indices, axis);
  return gather_points(value, places, axis, joined(sizes_between(value, 0, axis), points));
}

Value search_sorted(Value table, Value values, bool after_equals) {
  Graph& graph = table.graph();
  const Value zero = size_value(graph, 0), one = size_value(graph, 1), two = size_value(graph, 2);
  // The answer is between `first` and `first + span`, and all values halve the span together.
  const auto halve = [&](const Values& state) -> Values {
    const Value first = state[0], span = state[1], half = (span + one) / two;
    const Value probe = take_unchecked(table, first + (half - one), 0);
    return {after_equals ? where(precedes(values, probe), first, first + half)
                         : where(precedes(probe, values), first + half, first),
            span - half};
  };
  const auto is_open = [&](const Values& state) { return less(zero, state[1]); };
  Values state{broadcast_to(zero, values.shape()), size_value(graph, table.size(0))};
  if (!table.size(0).constant()) return loop(state, is_open, halve)[0];
  while (integer_contents(state[1])[0] > 0) state = halve(state);
  return state[0];
}

Value reverse_sequences(Value value, Value lengths, int batch_axis, int time_axis) {
  require_shape(lengths, {value.size(batch_axis)}, "the tensor of lengths");
  const Value end = with_trailing_axes(checked_indices(lengths, value.size(time_axis) + 1, false),
                                       value.rank() - 1 - batch_axis);
  const Value time = positions(value.graph(), value.shape(), time_axis);
  Sources sources = in_place(value.rank());
  sources[time_axis] = where(less(time, end), end - like(end, 1) - time, time);
  return gather(value, sources, value.shape());
}

Value put_along_axis(Value data, Value indices, Value updates, int axis, Update update) {
  require_indices_within(data, indices, axis);
  std::vector<Value> places = all_positions(data.graph(), indices.shape());
  places[axis] = checked_indices(indices, data.size(axis), true);
  return put(data, places, indices.shape(), updates, update);
}

Value put_points(Value data, Value indices, Value updates, Update update) {
  const std::vector<Value> places = coordinates(data, indices, 0);
  return put(data, places, sizes_between(indices, 0, indices.rank() - 1), updates, update);
}

Value put_at(Value data, const std::vector<Value>& indices, Value updates, Update update) {
  const auto [places, points] = checked_points(data, indices, 0);
  return put(data, places, points, updates, update);
}

Value put_runs(Value data, Value starts, Value updates, int axis, bool circular) {
  Graph& graph = data.graph();
  require_rank(updates, data.rank(), "the update tensor");
  require_shape(starts, {data.size(0)}, "the tensor of starts");
  const Size size = data.size(axis);
  require_at_most(graph, updates.size(axis), size, "the update may not be longer than the data");
  const Shape points = joined(sizes_between(data, 0, axis), {updates.size(axis)});
  std::vector<Value> places = all_positions(graph, points);
  Value place = with_trailing_axes(starts, axis) + places[axis];
  if (circular) place = elementwise(ScalarOp::Mod, {place, size_value(graph, size)});
  places[axis] = checked_indices(place, size, false);
  return put(data, places, points, updates, Update::Replace);
}

Value one_hot(Value indices, const Size& depth, int axis) {
  Graph& graph = indices.graph();
  require_at_most(graph, 0, depth, "the depth may not be negative");
  Value index = cast(indices, DType::Int64);
  if (!is_unsigned_integer(indices.type())) {
    index = where(less(index, like(index, 0)), index + size_value(graph, depth), index);
  }
  return equal(unsqueeze(index, {axis}),
               with_trailing_axes(iota(graph, depth), indices.rank() - axis));
}

Value diagonal_numbers(Graph& graph, const Shape& shape) {
  return positions(graph, shape, length(shape) - 1) - positions(graph, shape, length(shape) - 2);
}

}  // namespace tilefold::graph
