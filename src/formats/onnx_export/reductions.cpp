// ONNX leaves open what its reductions make of NaN and of integers that overflow, so neither is
// left to them.

#include "formats/onnx_export/reductions.h"

#include <cmath>

#include "formats/onnx_export/scalars.h"
#include "formats/onnx_export/views.h"
#include "structured/custom_reducer.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::onnx_export {
namespace {

using structured::NanMode;
using ReducerKind = Reducer::Kind;

Shape kept_shape(const Array& array, const Axes& axes) {
  return sizes_at(array.shape, other_axes(axes, array.rank()));
}

Array reduce_node(const std::string& op, const Array& array, const Axes& axes) {
  Builder& out = *array.builder;
  return out.add(op, {array, out.integers({axes.begin(), axes.end()})}, array.type,
                 kept_shape(array, axes), {{"keepdims", 0}});
}

/// A reduction of `array`, with axes of size 1 in place of those that it has lost.
Array in_place(const Array& reduced, const Array& array, const Axes& axes) {
  return spread(reduced, other_axes(axes, array.rank()), array.rank());
}

/// The axes become one, the last.
Array as_rows(const Array& array, const Axes& axes) {
  return merge_axes(array, joined<Axes>({singly(other_axes(axes, array.rank())), {axes}}));
}

Array any(const Array& flags, const Axes& axes) {
  const Array most = reduce_node("ReduceMax", widen(flags), axes);
  return like(most, 0) < most;
}

NanMode nan_mode(const Array& array, const Reducer& reducer) {
  return is_float(array.type) && !array.builder->assumes_finite() ? reducer.nan : NanMode::Absent;
}

Array sum(const Array& array, const Axes& axes) {
  if (is_float(array.type)) return reduce_node("ReduceSum", widen(array), axes);
  const Array rows = as_rows(widen(array), axes);
  const Array ones = broadcast_to(like(rows, 1), {rows.shape.back(), 1});
  const Shape kept = kept_shape(array, axes);
  return reshape(array.builder->add("MatMul", {rows, ones}, rows.type, joined<Size>({kept, {1}})),
                 kept);
}

Array sum_less_one(const Array& array, const Axes& axes) {
  const Array x = widen(array), zero = like(x, 0), one = like(x, 1);
  const Array top = elementwise(ScalarOp::Max, {reduce_node("ReduceMax", x, axes), zero});
  const Array is_top = equal(x, in_place(top, x, axes));
  const Array twins = sum(convert(is_top, x.type), axes) - one;
  return sum(where(is_top, zero, x), axes) + where(zero < twins, twins * top, zero) + (top - one);
}

Array extreme(const Array& array, const Reducer& reducer, const Axes& axes) {
  const bool is_min = reducer.kind == ReducerKind::Min || reducer.kind == ReducerKind::ArgMin;
  const std::string op = is_min ? "ReduceMin" : "ReduceMax";
  const Array x = to_ordered(array);
  const Array identity = to_ordered(
      array.builder->constant(is_min ? Scalar::highest(array.type) : Scalar::lowest(array.type)));
  Array result = reduce_node(op, x, axes);
  if (const NanMode mode = nan_mode(array, reducer); mode == NanMode::Propagate) {
    result = where(any(is_nan(x), axes), like(x, NAN), result);
  } else if (mode == NanMode::Ignore) {
    result = where(!any(!is_nan(x), axes), like(x, NAN),
                   reduce_node(op, where(is_nan(x), identity, x), axes));
  } else if (x.type != array.type && !is_float(x.type)) {
    // An empty axis gives the wider type's identity.
    result = elementwise(is_min ? ScalarOp::Min : ScalarOp::Max, {result, identity});
  }
  return from_ordered(result, array.type);
}

Array arg_extreme(const Array& array, const Reducer& reducer, const Axes& axes) {
  const bool is_flat = axes.size() > 1;
  const Array x = to_ordered(is_flat ? as_rows(array, axes) : array);
  const Axes along{is_flat ? x.rank() - 1 : axes[0]};
  const auto find = [&](const std::string& op, const Array& values) {
    return x.builder->add(op, {widen(values)}, DType::Int64, kept_shape(x, along),
                          {{"axis", along[0]},
                           {"keepdims", 0},
                           {"select_last_index", reducer.ties == structured::Ties::Last ? 1 : 0}});
  };
  const NanMode mode = nan_mode(x, reducer);
  if (mode == NanMode::Ignore) {
    const Array wins = equal(x, in_place(extreme(x, reducer, along), x, along));
    return where(any(wins, along), find("ArgMax", wins), x.builder->size(0));
  }
  const Array best = find(reducer.kind == ReducerKind::ArgMin ? "ArgMin" : "ArgMax", x);
  if (mode == NanMode::Absent) return best;
  return where(any(is_nan(x), along), find("ArgMax", is_nan(x)), best);
}

}  // namespace

Array reduce(const Array& array, const Reducer& reducer, const Axes& axes) {
  if (axes.empty() && !has_index(reducer)) return array;
  switch (reducer.kind) {
    case ReducerKind::Sum: return convert(sum(array, axes), array.type);
    case ReducerKind::SumApart: return convert(sum_less_one(array, axes), array.type);
    case ReducerKind::Product:
      return is_float(array.type)
                 ? convert(reduce_node("ReduceProd", widen(array), axes), array.type)
                 : fold({array}, reducer, axes)[0];
    case ReducerKind::Min:
    case ReducerKind::Max: return extreme(array, reducer, axes);
    case ReducerKind::ArgMin:
    case ReducerKind::ArgMax: return arg_extreme(array, reducer, axes);
    case ReducerKind::Custom: break;
  }
  throw InternalError("a user's reducer is outside a defined op");
}

Arrays fold(const Arrays& states, const Reducer& reducer, const Axes& axes) {
  Builder& out = *states[0].builder;
  const int parts = length(states), last = states[0].rank() - length(axes);
  const std::vector<DType> types = mapped(states, [](const Array& part) { return part.type; });
  const std::vector<Scalar> identity = structured::identity(reducer, types);
  structured::Formula combine;
  std::vector<structured::Expr> both;
  for (int k = 0; k < 2 * parts; ++k) both.push_back(combine.body.argument(k, types[k % parts]));
  for (const structured::Expr part :
       structured::combine(reducer, std::span(both).first(parts), std::span(both).last(parts)))
    combine.results.push_back(part.id());

  // Each trip halves the rows. An odd one out is paired with the identity.
  const auto halve = [&](const Array&, Arrays rows) -> Builder::Trip {
    const Size count = out.measure(out.size_of_axis(rows[0], last));
    const Size half = ceil_div(count, 2);
    Arrays halves(2 * rows.size());
    for (int k = 0; k < parts; ++k) {
      rows[k].shape[last] = count;
      const Array even = pad_to(rows[k], last, 2 * half, identity[k]);
      halves[k] = slice(even, last, 0, half, 2);
      halves[parts + k] = slice(even, last, 1, half, 2);
    }
    return {call(combine, halves, out), out.size(1) < out.size(half)};
  };
  const Size count = max(product(sizes_at(states[0].shape, axes)), 1);
  Arrays rows;
  for (int k = 0; k < parts; ++k)
    rows.push_back(pad_to(as_rows(states[k], axes), last, count, identity[k]));
  return mapped(out.loop({}, out.size(1) < out.size(count), rows, halve), [&](Array row) {
    row.shape[last] = 1;
    return reshape(row, kept_shape(states[0], axes));
  });
}

Arrays call(const structured::Formula& formula, const Arrays& arguments, Builder& builder,
            const std::function<Arrays(structured::NodeId, const Arrays&)>& on_reducer) {
  std::vector<Arrays> values;
  const auto value = [&](structured::NodeId id) { return values[id][0]; };
  for (const structured::Node& node : formula.body) {
    const Arrays operands = mapped(node.operands, value);
    values.push_back(match(
        node.op, [&](Scalar scalar) { return Arrays{builder.constant(scalar)}; },
        [&](structured::Argument argument) { return Arrays{arguments[argument.position]}; },
        [&](ScalarOp op) { return Arrays{elementwise(op, operands, node.type)}; },
        [&](const Reducer&) { return on_reducer(length(values), operands); },
        [&](structured::Part part) { return Arrays{values[node.operands[0]][part.position]}; },
        [](const auto&) -> Arrays { throw InternalError("a formula has an index or a load"); }));
  }
  return mapped(formula.results, value);
}

}  // namespace tilefold::onnx_export
