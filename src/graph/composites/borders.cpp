#include "graph/composites/borders.h"

#include "graph/building.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::graph {
namespace {

// No axis is this long. Bounds and steps beyond it stay out of size arithmetic, which would
// overflow.
constexpr std::int64_t kEndless = std::int64_t{1} << 48;
// Exporters also write "to the end" as a number like this, which an axis could exceed.
constexpr std::int64_t kLikelyEndless = 999'999'999;

/// min(a, b), without a Min where the facts decide.
Size lesser(const Facts& facts, const Size& a, const Size& b) {
  if (facts.knows(Relation::AtMost, a, b)) return a;
  return facts.knows(Relation::AtMost, b, a) ? b : min(a, b);
}

Size greater(const Facts& facts, const Size& a, const Size& b) {
  if (facts.knows(Relation::AtMost, a, b)) return b;
  return facts.knows(Relation::AtMost, b, a) ? a : max(a, b);
}

Size positive_part(const Facts& facts, const Size& size) { return greater(facts, size, 0); }

bool is_between(const Size& size, std::int64_t low, std::int64_t high) {
  return size.constant() && low < size.offset() && size.offset() < high;
}

/// min(distance, size). Where it is nearly always one of the two, guessing so keeps sizes simple.
Size limited(Facts& facts, const Size& distance, const Size& size) {
  const std::optional<std::int64_t> fixed = distance.constant();
  if (fixed && *fixed >= kLikelyEndless) {
    if (facts.guess(Relation::AtMost, size, distance)) return size;
  } else if (fixed ? *fixed <= 1 : size.constant().has_value()) {
    if (facts.guess(Relation::AtMost, distance, size)) return distance;
  }
  return lesser(facts, distance, size);
}

/// `bound + shift`, counted from the front and clamped to [0, size].
Size locate(Facts& facts, const Size& bound, std::int64_t shift, const Size& size) {
  if (const std::optional<std::int64_t> fixed = bound.constant()) {
    if (*fixed >= kEndless) return size;
    if (*fixed <= -kEndless) return 0;
  }
  if (facts.knows(Relation::AtMost, 0, bound)) return limited(facts, bound + shift, size);
  if (facts.knows(Relation::AtMost, bound, -1)) return size - limited(facts, -bound - shift, size);
  const Size is_negative = min(max(-bound, 0), 1);
  return min(max(bound + is_negative * size + shift, 0), size);
}

Shape positive_parts(const Facts& facts, const Shape& amounts) {
  return mapped(amounts, [&](const Size& amount) { return positive_part(facts, amount); });
}

/// Applies the negative amounts.
Value crop(Value value, const Shape& before, const Shape& after) {
  Graph& graph = value.graph();
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Size front = positive_part(graph.facts(), -before[axis]);
    const Size removed = front + positive_part(graph.facts(), -after[axis]);
    if (removed == 0) continue;
    require_at_most(graph, removed, value.size(axis), "cropping may not exceed the axis");
    value = slice(value, axis, front, value.size(axis) - removed);
  }
  return value;
}

/// The position within an axis of `size` whose element shows at `place`, which may lie outside.
Value fold_back(Value place, const Size& size, Border border) {
  Graph& graph = place.graph();
  if (border == Border::Edge) return clamp(place, like(place, 0), size_value(graph, size - 1));
  const Value period = size_value(graph, border == Border::Wrap ? size : 2 * (size - 1));
  const Value phase = elementwise(ScalarOp::Mod, {place, period});
  return border == Border::Wrap ? phase : minimum(phase, period - phase);
}

}  // namespace

Value clamped_slice(Value value, int axis, const Size& start, const Size& end, std::int64_t step) {
  if (step == 0) value.graph().fail("a step may not be 0");
  Facts& facts = value.graph().facts();
  const Size size = value.size(axis);
  Size first, span;
  if (step > 0) {
    // Margins that cross leave nothing, clamped or not. Unclamped, the count mentions the size
    // once, so a chain of crops does not double its expression at each step.
    first = is_between(start, 1, kLikelyEndless) ? start : locate(facts, start, 0, size);
    span =
        (is_between(end, -kLikelyEndless, -1) ? size + end : locate(facts, end, 0, size)) - first;
  } else {
    // A start before the front still takes the first element, if there is one.
    const Size past = greater(facts, locate(facts, start, 1, size), lesser(facts, size, 1));
    first = past - 1;
    span = past - locate(facts, end, 1, size);
  }
  span = positive_part(facts, span);
  if (step >= kEndless || step <= -kEndless) return slice(value, axis, first, min(span, 1));
  return slice(value, axis, first, ceil_div(span, step > 0 ? step : -step), step);
}

Value with_slice(Value value, int axis, const Size& start, std::int64_t step, Value part) {
  Graph& graph = value.graph();
  const Size first = locate(graph.facts(), start, 0, value.size(axis)), count = part.size(axis);
  const Value zero = size_value(graph, 0), end = size_value(graph, count);
  // `pad` would have each call check margins that cannot be negative.
  const auto padded = [&](const Size& before, const Size& size) {
    Shape margins(part.rank()), shape = part.shape();
    margins[axis] = before;
    shape[axis] = size;
    return add_node(op::Pad{margins}, std::vector{part, like(part, 0)}, part.type(), shape);
  };
  const Value offset = iota(graph, value.size(axis)) - size_value(graph, first);
  Value is_inside = less_equal(zero, offset), place = offset, spread;
  if (step == 1) {
    spread = padded(first, value.size(axis));
  } else {
    const Value stride = size_value(graph, step);
    place = offset / stride;
    is_inside = elementwise(ScalarOp::And, {is_inside, equal(place * stride, offset)});
    spread = take_unchecked(padded(0, count + 1), clamp(place, zero, end), axis);
  }
  is_inside = elementwise(ScalarOp::And, {is_inside, less(place, end)});
  return where(with_trailing_axes(is_inside, value.rank() - 1 - axis), spread, value);
}

Value pad_or_crop(Value value, const Shape& before, const Shape& after, Value fill) {
  const Facts& facts = value.graph().facts();
  const Value padded =
      pad(value, positive_parts(facts, before), positive_parts(facts, after), fill);
  return crop(padded, before, after);
}

Value extend(Value value, const Shape& before, const Shape& after, Border border) {
  Graph& graph = value.graph();
  value = crop(value, before, after);
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Size front = positive_part(graph.facts(), before[axis]);
    const Size added = front + positive_part(graph.facts(), after[axis]);
    if (added == 0) continue;
    const Size size = value.size(axis);
    require_at_most(graph, min(added, 1), size, "an empty axis has no elements to pad with");
    const Value place = iota(graph, size + added) - size_value(graph, front);
    value = take_unchecked(value, fold_back(place, size, border), axis);
  }
  return value;
}

Value center(Value value, const Shape& shape) {
  Graph& graph = value.graph();
  Shape before, after;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Size size = value.size(axis);
    const Size kept = lesser(graph.facts(), size, shape[axis]);
    value = slice(value, axis, floor_div(size - kept, 2), kept);
    before.push_back(floor_div(shape[axis] - kept, 2));
    after.push_back(shape[axis] - kept - before.back());
  }
  return pad(value, before, after, like(value, 0));
}

}  // namespace tilefold::graph
