// Ops whose results have sizes that depend on data.

#include "graph/composites/subsets.h"

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::onnx {
namespace {

/// Input 0 and its axis. Without the attribute, it is flattened.
std::pair<Value, int> along_axis_or_flat(Call& call) {
  const Value x = call.input(0);
  if (call.optional<std::int64_t>("axis")) return {x, call.axis(x.rank(), 0)};
  return {reshape(x, {product(x.shape())}), 0};
}

Value import_compress(Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  return compress(x, call.input(1), axis);
}

Values import_unique(Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  const auto [values, firsts, inverse, counts] = unique(x, axis, call.flag("sorted", true));
  return {values, firsts, inverse, counts};
}

Value import_non_max_suppression(Call& call) {
  Value boxes = call.input(0);
  require_rank(boxes, 3, "the tensor of boxes");
  require_equal(call.graph(), boxes.size(2), 4, "a box must have four numbers");
  if (call.flag("center_point_box")) {
    // A box with a negative side overlaps nothing.
    const Value center = slice(boxes, 2, 0, 2);
    const Value half = maximum(slice(boxes, 2, 2, 2), like(boxes, 0)) / like(boxes, 2);
    boxes = graph::concat({center - half, center + half}, 2);
  }
  const auto limit = [&](int position) -> std::optional<Value> {
    const std::optional<Value> given = call.optional_input(position);
    return given ? std::optional(as_scalar(*given, "a limit")) : std::nullopt;
  };
  return non_max_suppression(boxes, call.input(1), limit(2).value_or(size_value(call.graph(), 0)),
                             limit(3).value_or(like(boxes, 0)), limit(4));
}

}  // namespace

Family subset_ops() {
  return {"Sizes from data",
          {
              {"Compress", 9, import_compress},
              {"NonMaxSuppression", 10, import_non_max_suppression},
              {"NonZero", 9, [](Call& call) { return non_zero(call.input(0)); }},
              {"Unique", 11, import_unique},
          }};
}

}  // namespace tilefold::onnx
