#include "graph/composites/attention.h"

#include "graph/building.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/products.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"

namespace tilefold::graph {
namespace {

/// A product for each head of `a`, with the head of `b` that its group shares.
Value product_by_heads(std::string_view equation, Value a, Value b) {
  Graph& graph = a.graph();
  const Size members =
      divide_exactly(graph, a.size(1), b.size(1), "the keys' heads must divide the queries' heads");
  const Value grouped = reshape(a, {a.size(0), b.size(1), members, a.size(2), a.size(3)});
  const Value products = einsum(graph, equation, {grouped, cast(b, a.type())});
  return reshape(products, {a.size(0), a.size(1), a.size(2), products.size(4)});
}

Value apply_mask(Value scores, const AttentionMask& mask) {
  if (mask.bias) scores = scores + cast(*mask.bias, scores.type());
  if (!mask.allowed) return scores;
  return where(*mask.allowed, scores, constant(scores.graph(), Scalar::lowest(scores.type())));
}

/// `rows` with zeros for each query that sees no key. The mask alone decides, so that the softmax
/// keeps the form that the fuser streams.
Value clear_blind_rows(Value rows, const AttentionMask& mask) {
  if (!mask.may_hide_all) return rows;
  const Value zero = like(rows, 0), hidden = constant(rows.graph(), Scalar::lowest(rows.type()));
  // A maximum of the bias itself would not be -inf under `assume_finite`.
  Value seen = where(equal(apply_mask(zero, mask), hidden), zero, like(rows, 1));
  if (seen.rank() > 0) seen = reduce(seen, {Reducer::Kind::Max}, {seen.rank() - 1}, true);
  return where(less(zero, seen), rows, zero);
}

}  // namespace

Value split_heads(Value value, const Size& heads) {
  const Size features =
      divide_exactly(value.graph(), value.size(2), heads, "the heads must divide the hidden size");
  return transpose(reshape(value, {value.size(0), value.size(1), heads, features}), {0, 2, 1, 3});
}

Value merge_heads(Value value) {
  return reshape(transpose(value, {0, 2, 1, 3}),
                 {value.size(0), value.size(2), value.size(1) * value.size(3)});
}

void AttentionMask::allow_only(Value condition) {
  allowed = allowed ? elementwise(ScalarOp::And, {*allowed, condition}) : condition;
}

void AttentionMask::add(Value term) { bias = bias ? *bias + cast(term, bias->type()) : term; }

Attention attend(Value query, Value key, Value value, const AttentionMask& mask,
                 const AttentionOptions& options) {
  Graph& graph = query.graph();
  require_shape(key, {query.size(0), key.size(1), key.size(2), query.size(3)}, "the key");
  require_shape(value, joined(sizes_between(key, 0, 3), {value.size(3)}), "the value");
  const Value q = widen_float(query);
  const Value scale = options.scale ? like(q, *options.scale)
                                    : reciprocal(sqrt(size_value(graph, q.size(3), q.type())));
  Attention found;
  found.scores = product_by_heads("bhgqf,bhkf->bhgqk", q, widen_float(key)) * scale;
  for (const std::optional<Value>& part : {mask.allowed, mask.bias}) {
    if (part) require_broadcasts_to(*part, found.scores.shape());
  }
  const Value cap = like(q, options.cap);
  found.capped =
      options.cap > 0 ? elementwise(ScalarOp::Tanh, {found.scores / cap}) * cap : found.scores;
  found.masked = apply_mask(found.capped, mask);
  const Value weights =
      cast(softmax(options.needs_float64 ? cast(found.masked, DType::Float64) : found.masked, {3}),
           q.type());
  found.weights = clear_blind_rows(weights, mask);
  const Value sums = product_by_heads("bhgqk,bhkf->bhgqf", weights, widen_float(value));
  found.result = narrow(clear_blind_rows(sums, mask), query.type());
  return found;
}

Value rotate_pairs(Value value, Value cosines, Value sines, bool interleaved) {
  Graph& graph = value.graph();
  const Value x = widen_float(value);
  const int last = x.rank() - 1, side = interleaved ? last + 1 : last;
  const Size count = cosines.size(-1);
  require_at_most(graph, 2 * count, x.size(last), "more features are rotated than there are");
  const Shape front = sizes_between(x, 0, last);
  const Value rotated = slice(x, last, 0, 2 * count);
  const Value pairs =
      reshape(rotated, joined(front, interleaved ? Shape{count, 2} : Shape{2, count}));
  const auto spread = [&](Value table) {
    return unsqueeze(broadcast_to(cast(table, x.type()), joined(front, {count})), {side});
  };
  const Value signs = cast(from_sizes(graph, DType::Int64, {2}, {-1, 1}), x.type());
  const Value turned = pairs * spread(cosines) + reverse(pairs, side) * spread(sines) *
                                                     with_trailing_axes(signs, interleaved ? 0 : 1);
  const Value rest = slice(x, last, 2 * count, x.size(last) - 2 * count);
  return narrow(concat({reshape(turned, rotated.shape()), rest}, last), value.type());
}

}  // namespace tilefold::graph
