// Pooling and resizing of [n, height, width, channels].

#include <limits>

#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"
#include "formats/tosa/windows.h"
#include "graph/building.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"

namespace tilefold::tosa {
namespace {

const Axes kCellAxes{3, 4};

Value read_image(Call& call) {
  const Value image = call.operand(0);
  require_rank(image, 4, "the input");
  require_numbers(image);
  return image;
}

/// The adaptive ops take the window as operands, from `first` on.
graph::Window read_pooling_window(Call& call, int first) {
  const Shape kernel = call.sizes("kernel", 2, first);
  const Integers strides = call.integers("stride", 2, first + 1);
  const Integers pads = call.integers("pad", 4, first + 2);
  for (int k = 0; k < 4; ++k) {
    require_at_most(call.graph(), Size(pads[k]) + 1, kernel[k / 2],
                    "the kernel must be larger than its padding");
  }
  return make_window(kernel, strides, {1, 1}, pads);
}

Value import_max_pool(Call& call) {
  const Value x = read_image(call);
  const graph::NanMode mode = call.nan_mode(x);
  // Padding must lose even to a window of NaN alone.
  const Scalar fill = mode == graph::NanMode::Ignore
                          ? Scalar::from_double(x.type(), std::numeric_limits<double>::quiet_NaN())
                          : Scalar::lowest(x.type());
  return reduce(patches(x, read_pooling_window(call, 1), fill), {graph::Reducer::Kind::Max, mode},
                kCellAxes, false);
}

Value import_average_pool(Call& call) {
  const Value x = read_image(call);
  const DType type = is_float(x.type())      ? compute_type(x.type())
                     : size_of(x.type()) < 8 ? DType::Int32
                                             : DType::Int64;
  check_accumulator(call, type);
  const Value elements = centered(x, zero_point(call, 1, "input_zp", x.type()), type);
  const std::optional<Value> output_zero = zero_point(call, 2, "output_zp", x.type());
  const graph::Window window = read_pooling_window(call, 3);

  const Value total = sum(patches(elements, window, Scalar::from_int(type, 0)), kCellAxes, false);
  const Value count = real_cells(x, window);
  if (is_float(type)) return narrow(total / cast(count, type), x.type());
  if (type != DType::Int32) call.graph().fail("the input must have up to 32 bits");
  return uncentered(scale_by_reciprocal(total, count), output_zero, integer_range(x.type()),
                    x.type());
}

/// Where the result's elements lie along one axis of the input: `part / whole` of the way from
/// `low` to `high`. All broadcast to the result's shape.
struct Samples {
  Size count;
  Value low, high, part, whole;
};

/// The result's element i lies at `(i * step + offset) / whole`.
Samples sample(Value image, int axis, const Size& whole, const Size& step, const Size& offset,
               const Size& border) {
  graph::Graph& graph = image.graph();
  const Size size = image.size(axis);
  for (const Size& term : {whole, step})
    require_at_most(graph, 1, term, "a scale must be positive");
  require_at_most(graph, 1, size, "an empty image cannot be resized");
  const Size count = floor_div((size - 1) * whole - offset + border, step) + 1;
  const Value place = with_trailing_axes(iota(graph, count), 3 - axis) * size_value(graph, step) +
                      size_value(graph, offset);
  const Value unit = size_value(graph, whole), index = floor_divide(place, unit);
  const auto inside = [&](Value at) { return clamp(at, like(at, 0), size_value(graph, size - 1)); };
  return {count, inside(index), inside(index + like(index, 1)), place - index * unit, unit};
}

Value nearest(const Samples& samples) {
  return where(less(samples.part + samples.part, samples.whole), samples.low, samples.high);
}

/// The weights of `low` and `high`. They add up to 1 for floats, and to `whole` for integers.
std::pair<Value, Value> weights(const Samples& samples, DType type) {
  const Value part = cast(samples.part, type), whole = cast(samples.whole, type);
  if (!is_float(type)) return {whole - part, part};
  return {like(part, 1) - part / whole, part / whole};
}

Value import_resize(Call& call) {
  const Value x = read_image(call);
  const Shape scale = call.sizes("scale", 4, 1), offset = call.sizes("offset", 2, 2);
  const Shape border = call.sizes("border", 2, 3);
  const Samples rows = sample(x, 1, scale[0], scale[1], offset[0], border[0]);
  const Samples columns = sample(x, 2, scale[2], scale[3], offset[1], border[1]);
  const auto at = [&](Value row, Value column) {
    return gather(x, {0, row, column, 3}, {x.size(0), rows.count, columns.count, x.size(3)});
  };
  const auto mode = call.choice("mode", {"NEAREST_NEIGHBOR", "BILINEAR"});
  if (!mode) call.graph().fail("attribute \"mode\" is missing");
  if (mode == "NEAREST_NEIGHBOR") return at(nearest(rows), nearest(columns));

  // An integer result keeps the weights' scale, so it is wider than the input.
  const DType wide = size_of(x.type()) == 1 ? DType::Int32 : DType::Int64;
  const DType type = is_float(x.type()) ? compute_type(x.type()) : wide;
  const auto [top, bottom] = weights(rows, type);
  const auto [left, right] = weights(columns, type);
  const Value blend = cast(at(rows.low, columns.low), type) * top * left +
                      cast(at(rows.low, columns.high), type) * top * right +
                      cast(at(rows.high, columns.low), type) * bottom * left +
                      cast(at(rows.high, columns.high), type) * bottom * right;
  return is_float(type) ? narrow(blend, x.type()) : blend;
}

}  // namespace

Family image_ops() {
  return {"Pooling and resizing",
          {
              {"tosa.avg_pool2d", import_average_pool},
              {"tosa.avg_pool2d_adaptive", import_average_pool},
              {"tosa.max_pool2d", import_max_pool},
              {"tosa.max_pool2d_adaptive", import_max_pool},
              {"tosa.resize", import_resize},
          }};
}

}  // namespace tilefold::tosa
