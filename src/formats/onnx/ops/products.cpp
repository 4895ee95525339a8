#include "graph/composites/products.h"

#include <cmath>

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::onnx {
namespace {

Value import_matmul(Call& call) { return matmul(call.input(0), call.input(1)); }

/// An operand of MatMulInteger, less its zero point, which a vector gives for each row of the first
/// operand or each column of the second.
Value centered(Call& call, int position) {
  const Value x = call.input(position);
  if (x.type() != DType::Int8 && x.type() != DType::UInt8) {
    call.graph().fail("the operands must be int8 or uint8, not {}", name(x.type()));
  }
  std::optional<Value> zero = call.optional_input(position + 2);
  if (!zero) return cast(x, DType::Int32);
  if (zero->type() != x.type()) {
    call.graph().fail("a zero point must be {} as its operand is, not {}", name(x.type()),
                      name(zero->type()));
  }
  if (position == 0 && zero->rank() == 1 && x.rank() > 1) zero = with_trailing_axes(*zero, 1);
  return cast(x, DType::Int32) - broadcast_to(cast(*zero, DType::Int32), x.shape());
}

Value import_matmul_integer(Call& call) {
  const Value a = centered(call, 0);
  return matmul(a, centered(call, 1));
}

Value import_einsum(Call& call) {
  return einsum(call.graph(), call.required<std::string>("equation"), call.inputs());
}

Value swap_last_axes(Value x) {
  if (x.rank() < 2) return x;
  Axes permutation = graph::axis_range(0, x.rank());
  std::swap(permutation[x.rank() - 2], permutation[x.rank() - 1]);
  return transpose(x, permutation);
}

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  // A negative factor wraps for the unsigned types, as their arithmetic does.
  return x * cast(constant(x.graph(), Scalar::from_double(
                                          is_float(x.type()) ? x.type() : DType::Int64, factor)),
                  x.type());
}

Value import_gemm(Call& call) {
  Value a = call.input(0), b = call.input(1);
  if (call.opset() < 29) require_rank(a, 2, "the first operand");
  require_rank(b, 2, "the second operand");
  if (call.integer("transA", 0) != 0) a = swap_last_axes(a);
  if (call.integer("transB", 0) != 0) b = swap_last_axes(b);
  const double alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  const bool whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const auto scalable = [&](Value x) { return whole ? widen(x) : to_real(x); };

  // A product that alpha brings back into a half type's range must not be rounded before.
  Value y = scaled(scalable(alpha == 1 ? matmul(a, b) : matmul(widen(a), widen(b))), alpha);
  if (const std::optional<Value> c = call.optional_input(2); c && beta != 0) {
    y = y + broadcast_to(scaled(scalable(*c), beta), y.shape());
  }
  return narrow(y, a.type());
}

}  // namespace

Family product_ops() {
  return {"Products",
          {
              {"Einsum", 12, import_einsum},
              {"Gemm", 7, import_gemm},
              {"MatMul", 1, import_matmul},
              {"MatMulInteger", 10, import_matmul_integer},
          }};
}

}  // namespace tilefold::onnx
