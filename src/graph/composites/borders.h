#pragma once

// Composites that cut a tensor's borders or extend them. Axes count from the front.

#include "graph/ops.h"

namespace tilefold::graph {

/// Every `step`th element from `start` up to `end`, which is left out. A negative bound counts from
/// the back, and both are then clamped to the axis.
Value clamped_slice(Value value, int axis, const Size& start, const Size& end, std::int64_t step);

/// `value` with `part` in place of the slice that has its size, and this start and positive step.
Value with_slice(Value value, int axis, const Size& start, std::int64_t step, Value part);

/// Like `pad`, but a negative amount removes elements.
Value pad_or_crop(Value value, const Shape& before, const Shape& after, Value fill);

enum class Border : std::uint8_t {
  Edge,     ///< a a | a b c | c c
  Reflect,  ///< c b | a b c | b a
  Wrap,     ///< b c | a b c | a b
};
/// Pads with the tensor's own elements. Negative amounts remove elements first.
Value extend(Value value, const Shape& before, const Shape& after, Border border);

/// Crops each axis to `shape` about its middle, or pads it with zeros. An odd element goes last.
Value center(Value value, const Shape& shape);

}  // namespace tilefold::graph
