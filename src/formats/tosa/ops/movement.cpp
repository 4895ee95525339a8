// Ops that only move elements.

#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

/// MLIR writes -1, and once wrote the least integer, for a size that follows from the input's.
bool is_left_open(const Size& size) { return size == -1 || size == INT64_MIN; }

Value import_concat(Call& call) {
  return graph::concat(call.operands(), call.axis(call.operand(0).rank()));
}

Value import_pad(Call& call) {
  const Value x = call.operand(0);
  const Shape pads = call.sizes("padding", 2 * x.rank(), 1);
  Shape before, after;
  for (int k = 0; k < length(pads); ++k) (k % 2 == 0 ? before : after).push_back(pads[k]);
  // Older versions may leave the value out, and then pad with the zero point.
  const std::optional<Value> given = call.optional_operand(2);
  if (given) call.find("input_zp");
  const Value fill = given ? as_scalar(*given, "the padding's value")
                           : zero_point(call, 2, "input_zp", x.type()).value_or(like(x, 0));
  return pad(x, before, after, fill);
}

Value import_reshape(Call& call) {
  const Value x = call.operand(0);
  const Shape shape = call.sizes("new_shape", std::nullopt, 1);
  const auto open = std::ranges::find_if(shape, is_left_open);
  if (open == shape.end()) return reshape(x, shape);
  if (std::any_of(open + 1, shape.end(), is_left_open)) {
    call.graph().fail("only one size of the new shape may be -1");
  }
  return reshape_inferring(x, shape, static_cast<int>(open - shape.begin()));
}

Value import_reverse(Call& call) {
  const Value x = call.operand(0);
  return reverse(x, call.axis(x.rank()));
}

Value import_slice(Call& call) {
  Value x = call.operand(0);
  const Shape starts = call.sizes("start", x.rank(), 1), sizes = call.sizes("size", x.rank(), 2);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size rest = x.size(axis) - starts[axis];
    const Size count = is_left_open(sizes[axis]) ? rest : sizes[axis];
    require_at_most(call.graph(), 0, starts[axis], "a slice may not start before the input");
    require_at_most(call.graph(), count, rest, "a slice may not end after the input");
    x = slice(x, axis, starts[axis], count);
  }
  return x;
}

Value import_tile(Call& call) {
  const Value x = call.operand(0);
  return tile(x, call.sizes("multiples", x.rank(), 1));
}

Value import_transpose(Call& call) {
  const Value x = call.operand(0);
  const Integers order = call.integers("perms", x.rank(), 1);
  for (const std::int64_t axis : order) {
    if (axis < 0) call.graph().fail("an axis may not be negative, but one is {}", axis);
  }
  return transpose(x, normalize_axes(call.graph(), order, x.rank()));
}

/// The [n, w] indices of rows of the [n, k, c] `values`.
Value read_rows(Call& call, Value values) {
  const Value indices = call.operand(1);
  require_rank(values, 3, "the tensor of values");
  require_rank(indices, 2, "the index tensor");
  require_equal(call.graph(), values.size(0), indices.size(0), "the batch sizes must be equal");
  return checked_indices(indices, values.size(1), false);
}

Value import_gather(Call& call) {
  const Value values = call.operand(0), rows = read_rows(call, values);
  return gather(values, {0, with_trailing_axes(rows, 1), 2},
                graph::joined(rows.shape(), {values.size(2)}));
}

Value import_scatter(Call& call) {
  const Value values = call.operand(0), rows = read_rows(call, values), updates = call.operand(2);
  require_shape(updates, graph::joined(rows.shape(), {values.size(2)}), "the input");
  const Value flat_rows =
      positions(call.graph(), rows.shape(), 0) * size_value(call.graph(), values.size(1)) + rows;
  const Value result = scatter(flatten(values, 2), reshape(flat_rows, {product(rows.shape())}),
                               flatten(updates, 2), Scatter::Kind::Replace);
  return reshape(result, values.shape());
}

}  // namespace

Family movement_ops() {
  return {"Data movement",
          {
              {"tosa.concat", import_concat},
              {"tosa.gather", import_gather},
              {"tosa.pad", import_pad},
              {"tosa.reshape", import_reshape},
              {"tosa.reverse", import_reverse},
              {"tosa.scatter", import_scatter},
              {"tosa.slice", import_slice},
              {"tosa.tile", import_tile},
              {"tosa.transpose", import_transpose},
          }};
}

}  // namespace tilefold::tosa
