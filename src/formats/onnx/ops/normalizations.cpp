#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "graph/composites/sliding.h"
#include "graph/composites/statistics.h"

namespace tilefold::onnx {
namespace {

using graph::axis_range;

template <Value (*kNormalize)(Value, const Axes&)>
Value softmax_like(Call& call) {
  const Value x = call.input(0);
  if (call.opset() >= 13) return kNormalize(x, {call.axis(x.rank(), -1)});
  return kNormalize(x, axis_range(call.axis(x.rank(), 1), x.rank()));
}

double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

DType stash_type(Call& call) { return call.type("stash_type", DType::Float32); }

/// The first input, at least as precise as float32, itself and the stash type.
Value stashed_input(Call& call) {
  const Value x = widen_float(call.input(0));
  return stash_type(call) == DType::Float64 ? cast(x, DType::Float64) : x;
}

/// `parameter` in the type and shape of `x`.
Value spread(Value parameter, Value x) {
  return broadcast_to(cast(parameter, x.type()), x.shape());
}

/// A vector with one element for each channel of `x`, made to broadcast with it.
Value per_channel(Value parameter, Value x, std::string_view what) {
  require_shape(parameter, {x.rank() > 1 ? x.size(1) : 1}, what);
  return with_trailing_axes(cast(parameter, x.type()), std::max(x.rank() - 2, 0));
}

Value scale_channels(Value x, Value scale, Value bias) {
  return x * per_channel(scale, x, "the scale") + per_channel(bias, x, "the bias");
}

std::vector<Value> import_layer_normalization(Call& call) {
  const Value x = stashed_input(call);
  const graph::Moments found = moments(x, axis_range(call.axis(x.rank(), -1), x.rank()));
  const Value inverse = inverse_deviation(found.variance, epsilon(call));
  Value y = found.deviations * inverse * spread(call.input(1), x);
  if (const std::optional<Value> bias = call.optional_input(2)) y = y + spread(*bias, x);
  return {narrow(y, call.input(0).type()), cast(found.mean, stash_type(call)),
          cast(inverse, stash_type(call))};
}

Value import_rms_normalization(Call& call) {
  const Value x = stashed_input(call), scale = call.input(1);
  const Value y = rms_normalize(x, axis_range(call.axis(x.rank(), -1), x.rank()), epsilon(call));
  const Value wide = scale.type() == DType::Float64 ? cast(y, DType::Float64) : y;
  return narrow(wide * spread(scale, wide), scale.type());
}

Value import_group_normalization(Call& call) {
  const std::int64_t groups = call.positive("num_groups");
  const Value y = standardize_groups(stashed_input(call), groups, epsilon(call));
  const auto parameter = [&](int position) {
    const Value given = call.input(position);
    if (call.opset() >= 21) return given;
    require_shape(given, {groups}, "a parameter for each group");
    const Shape by_group{groups, floor_div(y.size(1), groups)};
    return reshape(broadcast_to(with_trailing_axes(given, 1), by_group), {y.size(1)});
  };
  return narrow(scale_channels(y, parameter(1), parameter(2)), call.input(0).type());
}

Value import_instance_normalization(Call& call) {
  const Value x = call.input(0);
  require_rank_at_least(x, 2, "the input");
  const Value y = standardize(x, axis_range(2, x.rank()), epsilon(call));
  return narrow(scale_channels(y, call.input(1), call.input(2)), x.type());
}

std::vector<Value> import_batch_normalization(Call& call) {
  const Value x = widen_float(call.input(0));
  require_rank_at_least(x, 1, "the input");
  const auto parameter = [&](int position, std::string_view what) {
    const Value given = call.input(position);
    if (call.opset() >= 9 || call.flag("spatial", true)) return per_channel(given, x, what);
    require_shape(given, sizes_between(x, 1, x.rank()), what);
    return cast(given, x.type());
  };
  const Value scale = parameter(1, "the scale"), bias = parameter(2, "the bias");
  const Value mean = parameter(3, "the mean"), variance = parameter(4, "the variance");
  const double momentum = call.real("momentum", 0.9F);
  const auto finish = [&](Value deviations, Value their_variance) {
    const Value factor = scale * inverse_deviation(their_variance, epsilon(call));
    return narrow(deviations * factor + bias, call.input(0).type());
  };
  if (call.opset() < 14 || !call.flag("training_mode")) return {finish(x - mean, variance)};

  Axes axes = axis_range(0, x.rank());
  std::erase(axes, 1);
  const graph::Moments found = moments(x, axes);
  const auto running = [&](Value old, Value current, Value given) {
    const Value blend = old * like(x, momentum) + current * like(x, 1 - momentum);
    return narrow(reshape(blend, given.shape()), given.type());
  };
  return {finish(found.deviations, found.variance), running(mean, found.mean, call.input(3)),
          running(variance, found.variance, call.input(4))};
}

Value import_lp_normalization(Call& call) {
  const Value x = call.input(0);
  return lp_normalize(x, static_cast<double>(call.positive("p", 2)), {call.axis(x.rank(), -1)});
}

Value import_mean_variance_normalization(Call& call) {
  const Value x = call.input(0);
  const Integers given = call.optional<Integers>("axes").value_or(Integers{0, 2, 3});
  const graph::Moments found = moments(
      x, given.empty() ? axis_range(0, x.rank()) : normalize_axes(call.graph(), given, x.rank()));
  const Value deviation = sqrt(found.variance);
  return narrow(found.deviations / (deviation + like(deviation, call.real("epsilon", 1e-9F))),
                x.type());
}

Value import_lrn(Call& call) {
  const Value x = widen_float(call.input(0));
  require_rank_at_least(x, 2, "the input");
  const std::int64_t size = call.positive("size");
  graph::Window window{std::vector<graph::Window::Axis>(x.rank() - 1)};
  window.axes[0] = {.size = size, .before = (size - 1) / 2, .after = size / 2};
  const Value weight = like(x, call.real("alpha", 1e-4F) / static_cast<double>(size));
  const Value energy = like(x, call.real("bias", 1)) + weight * sum_pool(x * x, window);
  return narrow(x / power(energy, like(x, call.real("beta", 0.75F))), call.input(0).type());
}

Value import_scaler(Call& call) {
  const bool is_double = call.input(0).type() == DType::Float64;
  const Value x = cast(call.input(0), is_double ? DType::Float64 : DType::Float32);
  const auto for_each_feature = [&](std::string_view name) {
    const auto list = call.required<std::vector<float>>(name);
    if (list.size() != 1 && x.rank() != 1) require_rank(x, 2, "an input with several features");
    return broadcast_to(cast(list_constant(call, DType::Float32, list), x.type()), x.shape());
  };
  const Value centred = x - for_each_feature("offset");
  return cast(centred * for_each_feature("scale"), DType::Float32);
}

}  // namespace

Family normalization_ops() {
  return {"Normalisations",
          {
              {"ai.onnx.ml.Scaler", 1, import_scaler},
              {"BatchNormalization", 7, import_batch_normalization},
              {"GroupNormalization", 18, import_group_normalization},
              {"Hardmax", 1, softmax_like<graph::hardmax>},
              {"InstanceNormalization", 6, import_instance_normalization},
              {"LayerNormalization", 17, import_layer_normalization},
              {"LogSoftmax", 1, softmax_like<graph::log_softmax>},
              {"LpNormalization", 1, import_lp_normalization},
              {"LRN", 1, import_lrn},
              {"MeanVarianceNormalization", 9, import_mean_variance_normalization},
              {"RMSNormalization", 23, import_rms_normalization},
              {"Softmax", 1, softmax_like<graph::softmax>},
          }};
}

}  // namespace tilefold::onnx
