#include "formats/onnx/products.h"

#include "graph/composites/arithmetic.h"
#include "graph/composites/quantization.h"
#include "graph/composites/shapes.h"

namespace tilefold::onnx {

Value add_to_rows(Call& call, int bias, Value rows) {
  const std::optional<Value> given = call.optional_input(bias);
  if (!given) return rows;
  require_shape(*given, {rows.size(-1)}, "the bias");
  return rows + (given->type() == rows.type() ? *given : widen(*given));
}

Value zero_point(Call& call, int position, DType type) {
  return call.optional_input(position).value_or(constant(call.graph(), Scalar::from_int(type, 0)));
}

Value by_rows(Value parameter, Value matrix) {
  return parameter.rank() == 1 && matrix.rank() > 1 ? with_trailing_axes(parameter, 1) : parameter;
}

Value multiply_integers(Call& call, Value a, int a_zero, Value b, int b_zero) {
  return integer_matmul(a, by_rows(zero_point(call, a_zero, a.type()), a), b,
                        zero_point(call, b_zero, b.type()));
}

Value product_scale(Value a, Value a_scale, Value b, Value b_scale) {
  const Value scale = widen_float(a_scale) * widen_float(b_scale);
  if (a.rank() > 1 && b.rank() > 1) return scale;
  // A vector leaves the product without its columns, or else without its rows.
  const int lost = scale.rank() - (b.rank() == 1 ? 1 : 2);
  return lost < 0 ? scale : squeeze(scale, {lost});
}

Value scale_sums(Value sums, Value scale) {
  return cast(sums, scale.type()) * broadcast_to(scale, sums.shape());
}

}  // namespace tilefold::onnx
