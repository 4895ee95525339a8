#include "graph/composites/resizing.h"

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

using graph::Ratio;
using graph::Resampling;

/// What becomes of one axis.
struct Stretch {
  int axis;
  Size count;
  Ratio scale;
  std::optional<std::pair<Value, Value>> region;  ///< its ends, where the whole is from 0 to 1
};

std::vector<float> float_contents(Value value) {
  const Tensor tensor = constant_contents(cast(value, DType::Float32));
  return {tensor.data<float>(), tensor.data<float>() + tensor.count()};
}

void require_one_for_each(Call& call, const Axes& axes, int count, std::string_view what) {
  if (count != length(axes))
    call.graph().fail("expected {} {}, but got {}", axes.size(), what, count);
}

std::vector<Stretch> by_scales(Call& call, const Axes& axes, const std::vector<float>& scales) {
  require_one_for_each(call, axes, length(scales), "scales");
  return mapped(graph::axis_range(0, length(axes)), [&](int k) {
    const Ratio scale = graph::simplest_ratio(scales[k]);
    const Size count = floor_div(call.input(0).size(axes[k]) * scale.numerator, scale.denominator);
    return Stretch{axes[k], count, scale};
  });
}

/// Gives all axes the least of their scales, or the greatest.
void keep_aspect_ratio(std::vector<Stretch>& stretches, bool takes_least) {
  Ratio common = stretches[0].scale;
  for (const Stretch& stretch : std::span(stretches).subspan(1)) {
    const Size a = common.numerator * stretch.scale.denominator;
    const Size b = stretch.scale.numerator * common.denominator;
    common = {takes_least ? min(a, b) : max(a, b), common.denominator * stretch.scale.denominator};
  }
  for (Stretch& stretch : stretches) {
    const Size others = floor_div(common.denominator, stretch.scale.denominator);
    stretch.count = floor_div(2 * common.numerator + others, 2 * others);
    stretch.scale = common;
  }
}

std::vector<Stretch> by_sizes(Call& call, const Axes& axes, const Shape& sizes,
                              std::string_view policy) {
  require_one_for_each(call, axes, length(sizes), "sizes");
  const Value x = call.input(0);
  std::vector<Stretch> stretches;
  for (int k = 0; k < length(axes); ++k) {
    require_at_most(call.graph(), 0, sizes[k], "a size cannot be negative");
    // Models give a number for the batch too, and do not mean to resize it.
    if (axes[k] == 0 && x.rank() > 3 && policy == "stretch") {
      call.graph().facts().guess(Relation::Equal, x.size(0), sizes[k]);
    }
    stretches.push_back({axes[k], sizes[k], {sizes[k], x.size(axes[k])}});
  }
  if (policy != "stretch" && !axes.empty()) keep_aspect_ratio(stretches, policy == "not_larger");
  return stretches;
}

std::vector<Stretch> read_stretches(Call& call, const Axes& axes) {
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const std::optional<Value> scales = call.optional_input(2), sizes = call.optional_input(3);
  const bool has_scales = scales && fixed_size(call.graph(), product(scales->shape())) > 0;
  const bool has_sizes = sizes && fixed_size(call.graph(), product(sizes->shape())) > 0;
  if (has_scales == has_sizes) call.graph().fail("either scales or sizes must be given");
  return has_scales ? by_scales(call, axes, float_contents(*scales))
                    : by_sizes(call, axes, size_contents(*sizes), policy);
}

void read_regions(Call& call, std::vector<Stretch>& stretches) {
  const Value ends = cast(call.input(1), DType::Float64);
  const int count = length(stretches);
  require_shape(ends, {2 * count}, "the region of interest");
  const std::optional<Tensor> known = known_contents(ends);
  for (int k = 0; k < count; ++k) {
    if (known && known->data<double>()[k] == 0 && known->data<double>()[count + k] == 1) continue;
    stretches[k].region = {slice(ends, 0, k, 1), slice(ends, 0, count + k, 1)};
  }
}

/// Each formula divides last, so that a place which is whole or half comes out so.
Value source_places(Value x, const Stretch& stretch, std::string_view mode) {
  graph::Graph& graph = x.graph();
  const auto real = [&](const Size& size) { return size_value(graph, size, DType::Float64); };
  const Value index = cast(iota(graph, stretch.count), DType::Float64), half = like(index, 0.5);
  const Value size = real(x.size(stretch.axis)), count = real(stretch.count), one = real(1);
  const Value up = real(stretch.scale.numerator), down = real(stretch.scale.denominator);
  const Value gaps = maximum(count - one, one), is_single = equal(count, one);
  if (mode == "asymmetric") return index * down / up;
  if (mode == "align_corners") return index * (size - one) / gaps;
  // Alone among the formulas, this one would shift an axis that keeps its size.
  if (mode == "tf_half_pixel_for_nn")
    return where(equal(up, down), index, (index + half) * down / up);
  if (mode == "half_pixel_symmetric") {
    return (index + half - count * half) * down / up + (size - one) * half;
  }
  if (mode == "tf_crop_and_resize") {
    const auto [start, end] = stretch.region.value_or(std::pair(real(0), one));
    const Value along = where(is_single, half, index);
    return (start * (gaps - along) + end * along) * (size - one) / gaps;
  }
  const Value places = (index + half) * down / up - half;
  return mode == "pytorch_half_pixel" ? where(is_single, real(0), places) : places;
}

/// For the axes that change, in order.
std::vector<Resampling> resamplings(Value x, std::vector<Stretch> stretches,
                                    std::string_view mode) {
  std::ranges::sort(stretches, {}, &Stretch::axis);
  std::erase_if(stretches, [&](const Stretch& stretch) {
    const auto& [numerator, denominator] = stretch.scale;
    return !stretch.region && x.graph().facts().knows(Relation::Equal, numerator, denominator);
  });
  return mapped(stretches, [&](const Stretch& stretch) {
    return Resampling{stretch.axis, source_places(x, stretch, mode), stretch.scale};
  });
}

Value round_places(Value places, std::string_view rounding) {
  const Value half = like(places, 0.5);
  if (rounding == "round_prefer_floor") return graph::elementwise(ScalarOp::Ceil, {places - half});
  if (rounding == "round_prefer_ceil") return graph::elementwise(ScalarOp::Floor, {places + half});
  return graph::elementwise(rounding == "floor" ? ScalarOp::Floor : ScalarOp::Ceil, {places});
}

/// Upsample, and Resize at opset 10. Neither says where it samples, so this is as ONNX Runtime.
Value import_upsample(Call& call) {
  const Value x = call.input(0);
  const std::vector<float> scales = call.opset() < 9 ? call.required<std::vector<float>>("scales")
                                                     : float_contents(call.input(1));
  std::vector<Resampling> axes =
      resamplings(x, by_scales(call, graph::axis_range(0, x.rank()), scales), "asymmetric");
  if (call.choice("mode", {"nearest", "linear"}) == "linear") return resize(x, axes, {});
  for (Resampling& along : axes) {
    along.places = round_places(along.places, scales[along.axis] < 1 ? "ceil" : "floor");
  }
  return resize_nearest(x, axes);
}

Value interpolate(Call& call, std::vector<Resampling> axes) {
  using enum graph::Filter::Kind;
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "cubic"});
  const std::string_view rounding =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const graph::Filter filter{mode == "cubic" ? Cubic : Linear, call.real("cubic_coeff_a", -0.75F),
                             call.flag("antialias"), call.flag("exclude_outside")};
  if (mode != "nearest") return resize(call.input(0), axes, filter);
  for (Resampling& along : axes) along.places = round_places(along.places, rounding);
  return resize_nearest(call.input(0), axes);
}

Value import_resize(Call& call) {
  if (call.opset() < 11) return import_upsample(call);
  const Value x = call.input(0);
  const Integers given = call.optional<Integers>("axes").value_or(Integers());
  std::vector<Stretch> stretches =
      read_stretches(call, given.empty() ? graph::axis_range(0, x.rank())
                                         : normalize_axes(call.graph(), given, x.rank()));
  const std::string_view mode =
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const bool crops = mode == "tf_crop_and_resize";
  call.optional_input(1);  // Other modes have no use for the region.
  if (crops) read_regions(call, stretches);
  const std::vector<Resampling> axes = resamplings(x, stretches, mode);
  Value y = interpolate(call, axes);
  const Value fill = like(x, call.real("extrapolation_value", 0));
  if (!crops) return y;
  for (const Resampling& along : axes) {
    const Value places = with_trailing_axes(along.places, x.rank() - 1 - along.axis);
    const Value last = size_value(call.graph(), x.size(along.axis) - 1, DType::Float64);
    y = where(equal(places, clamp(places, like(places, 0), last)), y, fill);
  }
  return y;
}

}  // namespace

Family resizing_ops() {
  return {"Resizing",
          {
              {"Resize", 10, import_resize},
              {"Upsample", 7, import_upsample},
          }};
}

}  // namespace tilefold::onnx
