#include "graph/composites/quantization.h"

#include "formats/onnx/ops/table.h"
#include "formats/onnx/products.h"
#include "formats/onnx/windows.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::onnx {
namespace {

/// A type attribute in which 0 stands for none.
DType type_or(Call& call, std::string_view name, DType otherwise) {
  return call.integer(name, 0) == 0 ? otherwise : call.type(name);
}

/// An element of `parameter` for each of `block` neighbours along `axis` of `x`.
Value by_blocks(Value parameter, Value x, int axis, std::int64_t block) {
  const Size size = x.size(axis);
  Shape shape = x.shape();
  shape[axis] = ceil_div(size, block);
  require_shape(parameter, shape, "a parameter for each block");
  return slice(repeat(parameter, axis, block), axis, 0, size);
}

/// A scale or a zero point for the whole first input, for each place along an axis or for each
/// block, made to broadcast with it.
Value by_granularity(Call& call, Value parameter) {
  const Value x = call.input(0);
  call.allow("axis");
  const std::int64_t block = call.integer("block_size", 0);
  if (block < 0) call.graph().fail("attribute \"block_size\" may not be negative");
  if (product(parameter.shape()) == 1) return reshape(parameter, {});
  // A vector of unknown size may yet have one element, and then the axis need not exist.
  const std::int64_t given = call.integer("axis", 1);
  if (parameter.rank() == 1 && (given >= x.rank() || given < -x.rank())) {
    if (!parameter.size(0).constant()) return as_scalar(parameter, "a parameter without an axis");
  }
  const int axis = call.axis(x.rank(), 1);
  if (block > 0) return by_blocks(parameter, x, axis, block);
  require_rank(parameter, 1, "a parameter for each place along an axis");
  return with_trailing_axes(broadcast_to(parameter, {x.size(axis)}), x.rank() - 1 - axis);
}

void require_quantized(Value value) {
  if (!is_integer(value.type()) || size_of(value.type()) > 2) {
    value.graph().fail("the result must be an integer of 8 or 16 bits, not {}", name(value.type()));
  }
}

Value import_quantize_linear(Call& call) {
  call.allow("saturate");  // It concerns only the 8-bit float types.
  const Value scale = by_granularity(call, call.input(1));
  const Value zero = zero_point(call, 2, type_or(call, "output_dtype", DType::UInt8));
  require_quantized(zero);
  if (type_or(call, "output_dtype", zero.type()) != zero.type()) {
    call.graph().fail("attribute \"output_dtype\" must be the zero point's type");
  }
  const DType precision =
      type_or(call, "precision", is_float(scale.type()) ? scale.type() : DType::Float64);
  const auto operand = [&](Value value) { return widen_float(cast(value, precision)); };
  return quantize(cast(operand(call.input(0)) / operand(scale), precision),
                  by_granularity(call, zero));
}

Value import_dequantize_linear(Call& call) {
  const Value x = call.input(0), scale = by_granularity(call, call.input(1));
  if (!is_integer(x.type()))
    call.graph().fail("the input must hold integers, not {}", name(x.type()));
  const Value y =
      dequantize(x, widen_float(scale), by_granularity(call, zero_point(call, 2, x.type())));
  return narrow(y, type_or(call, "output_dtype", scale.type()));
}

std::vector<Value> import_dynamic_quantize_linear(Call& call) {
  const auto [integers, scale, zero] = quantize_dynamically(call.input(0));
  return {integers, scale, zero};
}

/// The result's scale and zero point are the last inputs but for a bias.
Value requantize(Call& call, Value sums, Value scale) {
  const Value zero = as_scalar(call.input(7), "the result's zero point");
  require_quantized(zero);
  const Value step = widen_float(as_scalar(call.input(6), "the result's scale"));
  return quantize(scale_sums(sums, scale / step), zero);
}

Value import_matmul_integer(Call& call) {
  return multiply_integers(call, call.input(0), 2, call.input(1), 3);
}

Value import_qlinear_matmul(Call& call) {
  const Value a = call.input(0), b = call.input(3), sums = multiply_integers(call, a, 2, b, 5);
  return requantize(call, sums, product_scale(a, by_rows(call.input(1), a), b, call.input(4)));
}

Value convolve_integers(Call& call, int zero, Value weights, int weight_zero) {
  const Value x = call.input(0);
  const graph::Window window = convolution_window(call, weights);
  return integer_convolve(x, zero_point(call, zero, x.type()), weights,
                          zero_point(call, weight_zero, weights.type()), window,
                          call.positive("group", 1));
}

Value import_conv_integer(Call& call) { return convolve_integers(call, 2, call.input(1), 3); }

Value import_qlinear_conv(Call& call) {
  const Value sums = add_bias(call, 8, convolve_integers(call, 2, call.input(3), 5));
  const Value by_filter = broadcast_to(call.input(4), {sums.size(1)});
  const Value scale = as_scalar(call.input(1), "the input's scale") * by_filter;
  return requantize(call, sums, with_trailing_axes(widen_float(scale), sums.rank() - 2));
}

}  // namespace

Family quantization_ops() {
  return {"Quantisation",
          {
              {"ConvInteger", 10, import_conv_integer},
              {"DequantizeLinear", 10, import_dequantize_linear},
              {"DynamicQuantizeLinear", 11, import_dynamic_quantize_linear},
              {"MatMulInteger", 10, import_matmul_integer},
              {"QLinearConv", 10, import_qlinear_conv},
              {"QLinearMatMul", 10, import_qlinear_matmul},
              {"QuantizeLinear", 10, import_quantize_linear},
          }};
}

}  // namespace tilefold::onnx
