// Loops over blocks, and views of them. Their integers may be sizes or come from data.

#include <cstdint>

#include "formats/traced/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::traced {
namespace {

enum class Negative : std::uint8_t { IsZero, IsError };

Size integer(Value value, std::string_view what, Negative negative) {
  graph::Graph& graph = value.graph();
  graph::require_rank(value, 0, what);
  if (!is_integer(value.type()))
    graph.fail("{} must be an integer, not {}", what, name(value.type()));
  if (value.type() == DType::UInt64) {
    const Value most = constant(graph, Scalar::from_int(DType::UInt64, INT64_MAX));
    value = graph::elementwise(ScalarOp::Min, {value, most});
  }
  value = cast(value, DType::Int64);
  if (negative == Negative::IsZero)
    value = graph::elementwise(ScalarOp::Max, {value, like(value, 0)});
  return measure(value, fmt::format("{} cannot be negative", what));
}

/// (stop, step, initial values...). The body takes the offset and the carried values.
Values loop(Call& call) {
  const Size stop = integer(call[0], "the stop", Negative::IsZero);
  const Size step = integer(call[1], "the step", Negative::IsError);
  const Values initial(call.operands.begin() + 2, call.operands.end());
  return for_each_offset(call.graph, stop, step, initial, call.integer("axis"),
                         [&](const Size& offset, Values arguments) {
                           arguments.insert(arguments.begin(), size_value(call.graph, offset));
                           return call.body(0, arguments);
                         });
}

/// (array, offset, size), and perhaps an extent.
Value view(Call& call) {
  const int axis = call.axis();
  const Size offset = integer(call[1], "the offset", Negative::IsError);
  Size size = integer(call[2], "the size", Negative::IsError);
  if (call.operands.size() > 3) size = min(size, integer(call[3], "the extent", Negative::IsZero));
  return block(call[0], axis, offset, size);
}

}  // namespace

Family block_ops() { return {{"loop", loop}, {"view", view}}; }

}  // namespace tilefold::traced
