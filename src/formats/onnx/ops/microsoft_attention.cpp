// The attention ops that ONNX Runtime's optimiser writes. Its CPU kernels are their specification.

#include "formats/onnx/ops/table.h"
#include "formats/onnx/products.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/attention.h"
#include "graph/composites/products.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

/// Which keys a mask keeps. It has a flag for each, or for each query too, or else gives where the
/// real keys of each sequence end, and perhaps then where they start.
Value kept_keys(Value mask, const Size& batch, const Size& keys) {
  graph::Graph& graph = mask.graph();
  if (mask.rank() == 2 || mask.rank() == 3) {
    return unsqueeze(less(like(mask, 0), mask), mask.rank() == 2 ? Axes{1, 2} : Axes{1});
  }
  if (mask.rank() != 1) graph.fail("a mask of rank {} is unsupported", mask.rank());
  const auto bounds = [&](Value all, const Size& first) {
    return with_trailing_axes(cast(slice(all, 0, first, batch), DType::Int64), 3);
  };
  const Value places = iota(graph, keys);
  if (graph.facts().guess(Relation::Equal, mask.size(0), batch))
    return less(places, bounds(mask, 0));
  const std::string_view rule = "a vector mask must have one or two elements for each sequence";
  require_at_most(graph, batch, mask.size(0), rule);
  require_at_most(graph, mask.size(0), 2 * batch, rule);
  divide_exactly(graph, mask.size(0), batch, rule);
  const Value both = pad(mask, {0}, {2 * batch - mask.size(0)}, like(mask, 0));
  return graph::elementwise(
      ScalarOp::And, {less(places, bounds(both, 0)), less_equal(bounds(both, batch), places)});
}

struct Masks {
  std::optional<Value> padding, bias;
};

/// The operands are by heads, and the keys and values begin with `past` earlier ones.
Value attend_masked(Call& call, Value query, Value key, Value value, const Size& past,
                    const Masks& masks) {
  graph::Graph& graph = call.graph();
  graph::AttentionMask mask{.bias = masks.bias};
  const Value penalty = like(widen_float(query), call.real("mask_filter_value", -10000));
  if (masks.padding) {
    mask.add(
        where(kept_keys(*masks.padding, query.size(0), key.size(2)), like(penalty, 0), penalty));
  }
  if (call.flag("unidirectional")) {
    require_equal(graph, past + query.size(2), key.size(2),
                  "unidirectional attention needs a new key for each query");
    const Value places =
        with_trailing_axes(iota(graph, query.size(2)), 1) + size_value(graph, past);
    mask.allow_only(less_equal(iota(graph, key.size(2)), places));
  }
  const double scale = call.real("scale", 0);
  return merge_heads(
      attend(query, key, value, mask, {scale != 0 ? std::optional(scale) : std::nullopt}).result);
}

void refuse_flag(Call& call, std::string_view name) {
  if (call.flag(name)) call.graph().fail("attribute \"{}\" is unsupported unless it is 0", name);
}

/// `projected` has the queries, keys and values side by side, and `past` the last two stacked.
std::vector<Value> self_attention(Call& call, Value projected, std::optional<Value> past,
                                  const Masks& masks) {
  refuse_flag(call, "do_rotary");
  refuse_flag(call, "past_present_share_buffer");
  call.allow("rotary_embedding_dim");
  require_rank(projected, 3, "the input");
  Shape sizes;
  if (const std::optional<Integers> given = call.optional<Integers>("qkv_hidden_sizes")) {
    if (given->size() != 3) call.graph().fail("attribute \"qkv_hidden_sizes\" must have 3 values");
    sizes.assign(given->begin(), given->end());
  } else {
    sizes.assign(3, divide_exactly(call.graph(), projected.size(2), 3,
                                   "the weights must have three equal parts"));
  }
  std::vector<Value> parts = mapped(split(projected, 2, sizes), [&](Value part) {
    return split_heads(part, call.positive("num_heads"));
  });
  if (past) {
    require_rank(*past, 5, "the past state");
    const std::vector<Value> earlier = split(*past, 0, {1, 1});
    for (const int k : {1, 2})
      parts[k] = graph::concat({squeeze(earlier[k - 1], {0}), parts[k]}, 2);
  }
  const Value result =
      attend_masked(call, parts[0], parts[1], parts[2], past ? past->size(3) : 0, masks);
  if (!call.has_output(1)) return {result};
  return {result, graph::concat({unsqueeze(parts[1], {0}), unsqueeze(parts[2], {0})}, 0)};
}

std::vector<Value> import_fused_attention(Call& call) {
  require_rank(call.input(1), 2, "the weight tensor");
  const Value projected = add_to_rows(call, 2, matmul(call.input(0), call.input(1)));
  return self_attention(call, projected, call.optional_input(4),
                        {call.optional_input(3), call.optional_input(5)});
}

std::vector<Value> import_quantized_attention(Call& call) {
  const Value x = call.input(0), weights = call.input(1);
  require_rank(weights, 2, "the weight tensor");
  const Value sums = multiply_integers(call, x, 6, weights, 7);
  const Value products = scale_sums(sums, product_scale(x, call.input(3), weights, call.input(4)));
  const Value projected = add_to_rows(call, 2, narrow(products, call.input(2).type()));
  return self_attention(call, projected, call.optional_input(8), {call.optional_input(5)});
}

std::vector<Value> import_multi_head_attention(Call& call) {
  const std::int64_t heads = call.positive("num_heads");
  std::vector parts{call.input(0), call.input(1), call.input(2)};
  // Keys and values that are already by heads come from a cache, and have their bias.
  const bool is_cached = parts[1].rank() == 4;
  require_rank(parts[0], 3, "the query");
  for (const int k : {1, 2}) require_rank(parts[k], is_cached ? 4 : 3, "a key or value");
  const Shape sizes =
      mapped(parts, [&](Value part) { return part.size(-1) * (part.rank() == 4 ? heads : 1); });
  const std::optional<Value> bias = call.optional_input(3);
  if (bias) require_rank(*bias, 1, "the bias");
  for (int k = 0; k < (is_cached ? 1 : 3); ++k) {
    parts[k] = split_heads(bias ? parts[k] + split(*bias, 0, sizes)[k] : parts[k], heads);
  }
  Size past = 0;
  if (call.optional_input(6) || call.optional_input(7)) {
    for (const int k : {1, 2}) parts[k] = graph::concat({call.input(5 + k), parts[k]}, 2);
    past = call.input(6).size(2);
  }
  const Masks masks{call.optional_input(4), call.optional_input(5)};
  return {attend_masked(call, parts[0], parts[1], parts[2], past, masks), parts[1], parts[2]};
}

}  // namespace

Family microsoft_attention_ops() {
  return {"ONNX Runtime's attention",
          {
              {"com.microsoft.Attention", 1, import_fused_attention},
              {"com.microsoft.MultiHeadAttention", 1, import_multi_head_attention},
              {"com.microsoft.QAttention", 1, import_quantized_attention},
          }};
}

}  // namespace tilefold::onnx
