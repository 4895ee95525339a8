#include "graph/composites/sliding.h"

#include "formats/onnx/ops/table.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

using graph::Window;

/// How many axes of the first input follow the batch and the channels.
int spatial_rank(Call& call) {
  require_rank_at_least(call.input(0), 3, "the input");
  return call.input(0).rank() - 2;
}

Integers list_of(Call& call, std::string_view name, int count,
                 std::optional<std::int64_t> otherwise = {}) {
  const Integers list = otherwise
                            ? call.optional<Integers>(name).value_or(Integers(count, *otherwise))
                            : call.required<Integers>(name);
  if (length(list) != count) {
    call.graph().fail("attribute \"{}\" must have {} values, but has {}", name, count, list.size());
  }
  return list;
}

Shape kernel_shape(Call& call) {
  const Integers sizes = list_of(call, "kernel_shape", spatial_rank(call));
  return {sizes.begin(), sizes.end()};
}

Window read_window(Call& call, const Shape& sizes, bool ceil_mode) {
  const int rank = length(sizes);
  const Integers strides = list_of(call, "strides", rank, 1);
  const Integers dilations = list_of(call, "dilations", rank, 1);
  const Integers pads = list_of(call, "pads", 2 * rank, 0);
  // Some exporters write an empty string for the default.
  const std::string_view automatic =
      call.optional<std::string>("auto_pad") == ""
          ? "NOTSET"
          : call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (automatic != "NOTSET" && pads != Integers(pads.size())) {
    call.graph().fail("attribute \"pads\" cannot be used with auto_pad {}", automatic);
  }
  Window window{.ceil_mode = ceil_mode && automatic == "NOTSET"};
  if (automatic == "SAME_UPPER") window.padding = Window::Padding::SameUpper;
  if (automatic == "SAME_LOWER") window.padding = Window::Padding::SameLower;
  for (int k = 0; k < rank; ++k) {
    window.axes.push_back({sizes[k], strides[k], dilations[k], pads[k], pads[rank + k]});
  }
  return window;
}

Window pooling_window(Call& call) {
  return read_window(call, kernel_shape(call), call.flag("ceil_mode"));
}

Value import_conv(Call& call) {
  const Value x = call.input(0), weights = call.input(1);
  const int spatial = spatial_rank(call);
  require_rank(weights, x.rank(), "the weight tensor");
  if (call.optional<Integers>("kernel_shape")) {
    require_shape(weights, graph::joined(sizes_between(weights, 0, 2), kernel_shape(call)),
                  "the weight tensor");
  }
  const Window window = read_window(call, sizes_between(weights, 2, x.rank()), false);
  const Value y = convolve(x, weights, window, call.positive("group", 1));
  const std::optional<Value> bias = call.optional_input(2);
  if (!bias) return y;
  require_shape(*bias, {y.size(1)}, "the bias");
  return y + with_trailing_axes(*bias, spatial);
}

std::vector<Value> import_max_pool(Call& call) {
  const Value x = call.input(0);
  const Window window = pooling_window(call);
  const bool column_major = call.flag("storage_order");
  if (!call.has_output(1)) return {max_pool(x, window)};
  return {max_pool(x, window), max_pool_indices(x, window, column_major)};
}

Value import_average_pool(Call& call) {
  using enum graph::Counted;
  // ONNX's reference and its tests take the overhang of ceil_mode for padding if no other is given.
  const graph::Counted with_padding = call.optional<Integers>("pads") ? RealAndPadding : All;
  return average_pool(call.input(0), pooling_window(call),
                      call.flag("count_include_pad") ? with_padding : Real);
}

double norm_order(Call& call) { return static_cast<double>(call.positive("p", 2)); }

Value import_lp_pool(Call& call) {
  return lp_pool(call.input(0), pooling_window(call), norm_order(call));
}

Axes spatial_axes(Call& call) {
  require_rank_at_least(call.input(0), 2, "the input");
  return graph::axis_range(2, call.input(0).rank());
}

Value import_global_average_pool(Call& call) {
  return mean(call.input(0), spatial_axes(call), true);
}

Value import_global_max_pool(Call& call) {
  return reduce(call.input(0), {graph::Reducer::Kind::Max}, spatial_axes(call), true);
}

Value import_global_lp_pool(Call& call) {
  return lp_norm(call.input(0), norm_order(call), spatial_axes(call), true);
}

Value import_max_unpool(Call& call) {
  const Value x = call.input(0), indices = call.input(1);
  require_shape(indices, x.shape(), "the index tensor");
  Shape shape = sizes_between(x, 0, std::min(x.rank(), 2));
  for (const Window::Axis& axis : read_window(call, kernel_shape(call), false).axes) {
    const Size span = (axis.size - 1) * axis.dilation + 1;
    shape.push_back((x.size(length(shape)) - 1) * axis.stride + span - axis.before - axis.after);
  }
  if (const std::optional<Value> given = call.optional_input(2)) {
    require_shape(*given, {x.rank()}, "the output shape");
    shape = size_contents(*given);
  }
  const Size count = product(x.shape()), places = product(shape);
  const Value y = scatter(broadcast_to(like(x, 0), {places, 1}),
                          checked_indices(reshape(indices, {count}), places, false),
                          reshape(x, {count, 1}), Scatter::Kind::Replace);
  return reshape(y, shape);
}

}  // namespace

Family sliding_ops() {
  return {"Convolution and pooling",
          {
              {"AveragePool", 1, import_average_pool},
              {"Conv", 1, import_conv},
              {"GlobalAveragePool", 1, import_global_average_pool},
              {"GlobalLpPool", 2, import_global_lp_pool},
              {"GlobalMaxPool", 1, import_global_max_pool},
              {"LpPool", 2, import_lp_pool},
              {"MaxPool", 1, import_max_pool},
              {"MaxUnpool", 9, import_max_unpool},
          }};
}

}  // namespace tilefold::onnx
