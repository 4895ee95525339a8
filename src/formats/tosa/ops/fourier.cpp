// Fourier transforms of [n, height, width], as a matrix product along each axis.

#include <numbers>

#include "formats/tosa/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/products.h"
#include "graph/composites/shapes.h"

namespace tilefold::tosa {
namespace {

struct Complex {
  Value real, imaginary;
};

/// The [size, count] matrix of `exp(sign * 2 pi i * row * column / size)`.
Complex roots_of_unity(graph::Graph& graph, const Size& size, const Size& count, int sign,
                       DType type) {
  const Value period = size_value(graph, size);
  const Value turns = cast(iota(graph, size), DType::Float64) / cast(period, DType::Float64);
  const Value angles = turns * like(turns, sign * 2 * std::numbers::pi);
  const Value powers = graph::elementwise(
      ScalarOp::Rem, {with_trailing_axes(iota(graph, size), 1) * iota(graph, count), period});
  const auto matrix = [&](ScalarOp function) {
    // What is this small is the rounding of pi, and stands for 0.
    const Value values = graph::elementwise(function, {angles});
    const Value exact = where(less(abs(values), like(values, 1e-15)), like(values, 0), values);
    return take_unchecked(cast(exact, type), powers, 0);
  };
  return {matrix(ScalarOp::Cos), matrix(ScalarOp::Sin)};
}

Complex multiply(const Complex& a, const Complex& b) {
  return {matmul(a.real, b.real) - matmul(a.imaginary, b.imaginary),
          matmul(a.real, b.imaginary) + matmul(a.imaginary, b.real)};
}

Value read_part(Call& call, int position) {
  const Value part = call.operand(position);
  require_rank(part, 3, "the input");
  return widen_float(part);
}

/// Finishes a transform whose rows are done.
std::vector<Value> transform_columns(Call& call, const Complex& rows, int sign) {
  call.find("local_bound");  // It only bounds the error that is allowed.
  const Size height = rows.real.size(1);
  const Complex result =
      multiply(roots_of_unity(call.graph(), height, height, sign, rows.real.type()), rows);
  const DType type = call.operand(0).type();
  return {narrow(result.real, type), narrow(result.imaginary, type)};
}

std::vector<Value> import_fft(Call& call) {
  const Complex x{read_part(call, 0), read_part(call, 1)};
  require_shape(x.imaginary, x.real.shape(), "the imaginary part");
  const int sign = call.flag("inverse") ? 1 : -1;
  const Size width = x.real.size(2);
  const Complex roots = roots_of_unity(call.graph(), width, width, sign, x.real.type());
  return transform_columns(call, multiply(x, roots), sign);
}

std::vector<Value> import_real_fft(Call& call) {
  const Value x = read_part(call, 0);
  const Size width = x.size(2);
  const Complex roots = roots_of_unity(call.graph(), width, floor_div(width, 2) + 1, -1, x.type());
  return transform_columns(call, {matmul(x, roots.real), matmul(x, roots.imaginary)}, -1);
}

}  // namespace

Family fourier_ops() {
  return {"Fourier transforms", {{"tosa.fft2d", import_fft}, {"tosa.rfft2d", import_real_fft}}};
}

}  // namespace tilefold::tosa
