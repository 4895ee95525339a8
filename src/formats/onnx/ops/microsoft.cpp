// The fused layers that ONNX Runtime's optimiser writes.

#include "formats/onnx/ops/table.h"
#include "formats/onnx/products.h"
#include "graph/composites/activations.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/products.h"
#include "graph/composites/quantization.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"

namespace tilefold::onnx {
namespace {

template <Value (*kActivate)(Value)>
Value biased(Call& call) {
  return kActivate(add_to_rows(call, 1, call.input(0)));
}

Value import_quick_gelu(Call& call) { return swish(call.input(0), call.real("alpha", 1.702F)); }

/// The normalised rows, their means and their inverse deviations.
struct Normalized {
  Value rows, mean, inverse;
};

/// The scale is input `first`. Without `centers` the mean is taken as 0, and no shift follows it.
Normalized normalize_rows(Call& call, Value x, int first, bool centers) {
  const Axes last{x.rank() - 1};
  const Value square = mean(x * x, last, true);
  const graph::Moments found =
      centers ? moments(x, last)
              : graph::Moments{broadcast_to(like(x, 0), square.shape()), x, square};
  const Value inverse = inverse_deviation(found.variance, call.real("epsilon", 1e-12F));
  require_shape(call.input(first), {x.size(-1)}, "the scale");
  const Value rows = found.deviations * inverse * widen(call.input(first));
  return {centers ? add_to_rows(call, first + 1, rows) : rows, found.mean, inverse};
}

template <bool kCenters>
std::vector<Value> import_skip_normalization(Call& call) {
  const Value x = widen_float(call.input(0));
  require_rank_at_least(x, 1, "the input");
  const Value total =
      add_to_rows(call, kCenters ? 4 : 3, x + broadcast_to(widen(call.input(1)), x.shape()));
  const auto [rows, mean, inverse] = normalize_rows(call, total, 2, kCenters);
  const DType type = call.input(0).type();
  return {narrow(rows, type), cast(mean, DType::Float32), cast(inverse, DType::Float32),
          narrow(total, type)};
}

std::vector<Value> import_simplified_normalization(Call& call) {
  const Value x = widen_float(call.input(0)), scale = call.input(1);
  const Axes axes = graph::axis_range(call.axis(x.rank(), -1), x.rank());
  const Value inverse = inverse_deviation(mean(x * x, axes, true), call.real("epsilon", 1e-5F));
  return {narrow(x * inverse * broadcast_to(cast(scale, x.type()), x.shape()), scale.type()),
          cast(inverse, call.type("stash_type", DType::Float32))};
}

std::vector<Value> import_embed_normalization(Call& call) {
  graph::Graph& graph = call.graph();
  const Value words = call.input(0),
              places = call.optional_input(8).value_or(iota(graph, words.size(-1)));
  require_rank(words, 2, "the tensor of input ids");
  const auto look_up = [&](int position, Value ids) {
    const Value table = call.input(position);
    require_shape(table, {table.size(0), call.input(2).size(-1)}, "an embedding");
    const Value rows = broadcast_to(checked_indices(ids, table.size(0), false), words.shape());
    return widen_float(take_unchecked(table, rows, 0));
  };
  if (!call.optional_input(8)) {
    require_at_most(graph, words.size(1), call.input(3).size(0),
                    "each position needs an embedding");
  }
  Value total = look_up(2, words);
  total = total + look_up(3, places);
  if (call.optional_input(1) || call.optional_input(4)) total = total + look_up(4, call.input(1));

  call.allow("mask_index_type");  // It only says whether the second output is there.
  const Value mask = call.optional_input(7).value_or(broadcast_to(like(words, 0), words.shape()));
  require_shape(mask, words.shape(), "the mask");
  const DType type = call.input(2).type();
  return {narrow(normalize_rows(call, total, 5, true).rows, type),
          sum(cast(equal(mask, like(mask, 1)), DType::Int32), {1}, false), narrow(total, type)};
}

/// With the batch transposed, the first axis moves behind the other leading ones.
Value transposed_operand(Call& call, int position, std::string_view batch,
                         std::string_view matrix) {
  const Value x = call.input(position);
  Axes order = graph::axis_range(0, x.rank());
  if (call.flag(batch) && x.rank() > 2)
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (call.flag(matrix) && x.rank() > 1) std::swap(order.end()[-2], order.end()[-1]);
  return widen_float(transpose(x, order));
}

Value import_fused_matmul(Call& call) {
  const Value a = transposed_operand(call, 0, "transBatchA", "transA");
  const Value y = matmul(a, transposed_operand(call, 1, "transBatchB", "transB"));
  const double alpha = call.real("alpha", 1);
  return narrow(alpha == 1 ? y : y * like(y, alpha), call.input(0).type());
}

Value import_dynamic_quantize_matmul(Call& call) {
  const auto [a, scale, zero] = quantize_dynamically(call.input(0));
  const Value b = call.input(1);
  const Value sums = integer_matmul(a, zero, b, zero_point(call, 3, b.type()));
  return add_to_rows(call, 4, scale_sums(sums, product_scale(a, scale, b, call.input(2))));
}

/// The optimiser gives the scales in either order, so a vector is always one for the columns.
Value import_matmul_integer_to_float(Call& call) {
  const Value a = call.input(0), b = call.input(1), sums = multiply_integers(call, a, 4, b, 5);
  const Value y = scale_sums(sums, product_scale(a, call.input(2), b, call.input(3)));
  return narrow(add_to_rows(call, 6, y), call.input(2).type());
}

}  // namespace

Family microsoft_ops() {
  return {
      "ONNX Runtime's layers",
      {
          {"com.microsoft.BiasGelu", 1, biased<graph::gelu>},
          {"com.microsoft.DynamicQuantizeMatMul", 1, import_dynamic_quantize_matmul},
          {"com.microsoft.EmbedLayerNormalization", 1, import_embed_normalization},
          {"com.microsoft.FastGelu", 1, biased<graph::gelu_tanh>},
          {"com.microsoft.FusedMatMul", 1, import_fused_matmul},
          {"com.microsoft.Gelu", 1, [](Call& call) { return gelu(call.input(0)); }},
          {"com.microsoft.MatMulIntegerToFloat", 1, import_matmul_integer_to_float},
          {"com.microsoft.QuickGelu", 1, import_quick_gelu},
          {"com.microsoft.SkipLayerNormalization", 1, import_skip_normalization<true>},
          {"com.microsoft.SkipSimplifiedLayerNormalization", 1, import_skip_normalization<false>},
          {"SimplifiedLayerNormalization", 1, import_simplified_normalization},
      }};
}

}  // namespace tilefold::onnx
