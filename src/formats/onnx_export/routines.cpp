#include "formats/onnx_export/routines.h"

#include <cmath>

#include "formats/onnx_export/deposits.h"
#include "formats/onnx_export/scalars.h"
#include "formats/onnx_export/views.h"
#include "support/containers.h"

namespace tilefold::onnx_export {
namespace {

constexpr int kOpsetOfCumProd = 26;

/// The positions of the best `count` keys. Ties go to the lower.
Array ranking(const Array& keys, const TopK& options, const Size& count) {
  Shape shape = keys.shape;
  shape[options.axis] = count;
  // ONNX's checker refuses a k of 0.
  if (count == 0) return broadcast_to(keys.builder->size(0), shape);
  return keys.builder->add_with_results(
      "TopK", {keys, keys.builder->sizes({count})},
      {{"", keys.type, shape}, {"", DType::Int64, shape}},
      {{"axis", options.axis}, {"largest", options.largest ? 1 : 0}})[1];
}

/// ONNX gives NaN no rank, so it takes the place of the infinity, which has to make room.
Array ranking_with_nan(const Array& x, const TopK& options, const Size& count) {
  if (x.type == DType::Float32) {
    const Array wide = convert(x, DType::Float64);
    const Array lowered = elementwise(ScalarOp::Min, {wide, like(wide, 1e300)});
    return ranking(where(is_nan(x), like(wide, INFINITY), lowered), options, count);
  }
  const int axis = options.axis;
  const Array order = ranking(where(is_nan(x), like(x, INFINITY), x), options, x.shape[axis]);
  return take_along(order, axis,
                    ranking(widen(is_nan(take_along(x, axis, order))), options, count));
}

Arrays convert_routine(const TopK& options, const Arrays& inputs, const Shape& shape) {
  const Array keys = to_ordered(inputs[0]);
  const Array positions = is_float(keys.type) && !keys.builder->assumes_finite()
                              ? ranking_with_nan(keys, options, shape[options.axis])
                              : ranking(keys, options, shape[options.axis]);
  return {take_along(inputs[0], options.axis, positions), positions};
}

Arrays convert_routine(const Scan& options, const Arrays& inputs, const Shape& shape) {
  const Array x = widen(inputs[0]);
  Builder& out = *x.builder;
  const bool is_sum = options.kind == Scan::Kind::Sum;
  if (!is_sum) out.require_opset(kOpsetOfCumProd);
  const Array totals =
      out.add(is_sum ? "CumSum" : "CumProd", {x, out.size(options.axis)}, x.type, shape,
              {{"exclusive", options.exclusive ? 1 : 0}, {"reverse", options.reverse ? 1 : 0}});
  return {convert(totals, inputs[0].type)};
}

Array scatter_rows(const Array& data, const Array& rows, const Array& updates,
                   const std::string& reduction) {
  const Array indices = broadcast_to(spread(rows, {0}, data.rank()), updates.shape);
  return data.builder->add("ScatterElements", {data, indices, updates}, data.type, data.shape,
                           {{"reduction", reduction}});
}

Arrays convert_routine(const Scatter& options, const Arrays& inputs, const Shape&) {
  const DType type = inputs[0].type;
  const Array& rows = inputs[1];
  Builder& out = *rows.builder;
  if (options.kind == Scatter::Kind::Replace) {
    // ONNX does not say which of several updates stays, so each becomes the last of them.
    const Array last = scatter_rows(broadcast_to(out.size(0), {inputs[0].shape[0]}), rows,
                                    iota(out, rows.shape[0]), "max");
    return {scatter_rows(inputs[0], rows, take(inputs[2], 0, take(last, 0, rows)), "none")};
  }
  const auto usable = [&](const Array& array) {
    return is_integer(type) ? convert(array, type) : widen(convert(array, type));
  };
  constexpr const char* kReductions[] = {"none", "add", "mul", "min", "max"};
  const Array data = usable(inputs[0]), updates = usable(inputs[2]);
  Array result = scatter_rows(data, rows, updates, kReductions[static_cast<int>(options.kind)]);
  if (options.kind >= Scatter::Kind::Min && is_float(type) && !out.assumes_finite()) {
    const Array meets_nan = scatter_rows(widen(is_nan(data)), rows, widen(is_nan(updates)), "max");
    result = where(convert(meets_nan, DType::Bool), like(result, NAN), result);
  }
  return {convert(result, type)};
}

/// Gather wraps its indices, and fails on one that is out of range.
Arrays convert_routine(const CheckIndices& options, const Arrays& inputs, const Shape&) {
  const Array indices = convert(inputs[0], DType::Int64), &size = inputs[1];
  Builder& out = *size.builder;
  return {take(iota(out, out.measure(size)), 0,
               options.wrap_negative ? indices : where(indices < out.size(0), size, indices))};
}

Arrays convert_routine(NonZero, const Arrays& inputs, const Shape& shape) {
  Builder& out = *inputs[0].builder;
  // ONNX Runtime gives a scalar one coordinate.
  if (inputs[0].rank() == 0) return {broadcast_to(out.size(0), shape)};
  return {out.add("NonZero", inputs, DType::Int64, shape)};
}

/// ONNX gives NaN no rank, so a float becomes a pair that starts with whether it is one.
Arrays convert_routine(RankRows, const Arrays& inputs, const Shape& shape) {
  Array keys = to_ordered(inputs[0]);
  Builder& out = *keys.builder;
  if (is_float(keys.type)) {
    const Array x = spread(keys, {0, 1}, 3);
    keys = merge_axes(concat({convert(is_nan(x), x.type), where(is_nan(x), like(x, 0), x)}, 2),
                      {{0}, {1, 2}});
  } else {
    keys = convert(keys, DType::Int64);
  }
  // One more row and column keep it from being empty. The row has a rank of its own, and the last.
  keys = pad(pad(keys, {0, 1}, {0, 0}, like(keys, 0)), {0, 0}, {1, 0}, like(keys, 1));
  const Port ranks{"", DType::Int64, {keys.shape[0]}};
  const Arrays results =
      out.add_with_results("Unique", {keys}, {{"", keys.type}, ranks, ranks}, {{"axis", 0}});
  return {slice(results[2], 0, 0, shape[0])};
}

Arrays convert_routine(Suppress, const Arrays& inputs, const Shape& shape) {
  Builder& out = *inputs[0].builder;
  Array kept = out.add("NonMaxSuppression", inputs, DType::Int64, shape);
  kept.shape[0] = out.measure(out.size_of_axis(kept, 0));
  return {pad_to(kept, 0, shape[0], Scalar::from_int(DType::Int64, -1))};
}

Arrays convert_routine(const DepotAccess& access, const Arrays& inputs, const Shape& shape) {
  return {access_deposit(access, inputs, shape)};
}

}  // namespace

Arrays call(const Routine& routine, const Arrays& inputs, const Shape& shape) {
  return std::visit([&](const auto& each) { return convert_routine(each, inputs, shape); },
                    routine);
}

}  // namespace tilefold::onnx_export
