// Ops that make a tensor out of attributes and sizes.

#include <cmath>

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

Value import_constant(Call& call) {
  graph::Graph& graph = call.graph();
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const auto tensor = call.optional<Tensor>(name)) return constant(graph, *tensor);
  }
  if (const auto number = call.optional<float>("value_float")) {
    return constant(graph, Scalar::from_double(DType::Float32, *number));
  }
  if (const auto number = call.optional<std::int64_t>("value_int")) {
    return constant(graph, Scalar::from_int(DType::Int64, *number));
  }
  if (const auto list = call.optional<std::vector<float>>("value_floats")) {
    return list_constant(call, DType::Float32, *list);
  }
  if (const auto list = call.optional<Integers>("value_ints")) {
    return list_constant(call, DType::Int64, *list);
  }
  call.check_all_used();
  graph.fail("the constant has no value");
}

Value import_constant_of_shape(Call& call) {
  graph::Graph& graph = call.graph();
  const std::optional<Tensor> given = call.optional<Tensor>("value");
  const Value fill = given ? as_scalar(constant(graph, *given), "the value")
                           : constant(graph, Scalar::from_int(DType::Float32, 0));
  return broadcast_to(fill, size_contents(call.input(0)));
}

Value import_eye_like(Call& call) {
  const Value x = call.input(0);
  require_rank(x, 2, "the input");
  const Value diagonal = size_value(call.graph(), call.integer("k", 0));
  return cast(equal(diagonal_numbers(call.graph(), x.shape()), diagonal),
              call.type("dtype", x.type()));
}

Value import_shape(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](std::string_view name, int otherwise) {
    const std::int64_t axis = call.integer(name, otherwise);
    return static_cast<int>(
        std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const Shape sizes = sizes_between(x, bound("start", 0), bound("end", x.rank()));
  return from_sizes(call.graph(), DType::Int64, {length(sizes)}, sizes);
}

Value import_size(Call& call) { return size_value(call.graph(), product(call.input(0).shape())); }

double real_contents(Value scalar) {
  const Tensor tensor = constant_contents(scalar);
  return Scalar::read(tensor.type(), tensor.data(), 0).as_double();
}

/// A scalar as a size. A float is one if it is a whole constant, or an integer that was cast, as
/// exporters do to number positions in floats.
std::optional<Size> as_size(Value scalar) {
  if (is_integer(scalar.type())) return size_contents(scalar, true)[0];
  constexpr std::int64_t kExactInFloat32 = 1 << 24;
  if (is_half(scalar.type())) return std::nullopt;
  if (known_contents(scalar)) {
    const double number = real_contents(scalar);
    if (number != std::trunc(number) || std::abs(number) > kExactInFloat32) return std::nullopt;
    return static_cast<std::int64_t>(number);
  }
  const auto* producer = scalar.made_by<graph::op::Elementwise>();
  if (producer == nullptr || producer->op != ScalarOp::Cast ||
      !is_integer(scalar.operand(0).type())) {
    return std::nullopt;
  }
  const Size size = size_contents(scalar.operand(0), true)[0];
  constexpr Confidence kSure = Confidence::NearlyCertain;
  Facts& facts = scalar.graph().facts();
  const bool exact = facts.guess(Relation::AtMost, size, kExactInFloat32, kSure) &&
                     facts.guess(Relation::AtMost, -kExactInFloat32, size, kSure);
  return exact ? std::optional(size) : std::nullopt;
}

Size range_count(Value start, Value limit, Value delta) {
  graph::Graph& graph = start.graph();
  const double step = real_contents(delta);
  if (step == 0) graph.fail("the delta may not be 0");
  const std::optional<Size> from = as_size(start), to = as_size(limit), by = as_size(delta);
  if (from && to && by) {
    return max(step > 0 ? ceil_div(*to - *from, *by) : ceil_div(*from - *to, -*by), 0);
  }
  const double count = std::ceil((real_contents(limit) - real_contents(start)) / step);
  if (!(count < 0x1p62)) graph.fail("the range has {} elements", count);
  return static_cast<std::int64_t>(std::max(count, 0.0));
}

Value import_range(Call& call) {
  const Value start = as_scalar(call.input(0), "the start");
  const Value limit = as_scalar(call.input(1), "the limit");
  const Value delta = as_scalar(call.input(2), "the delta");
  const DType type = start.type();
  if (limit.type() != type || delta.type() != type) {
    call.graph().fail("the inputs must have one type, but are {}, {} and {}", name(type),
                      name(limit.type()), name(delta.type()));
  }
  const DType stash = call.type("stash_type", DType::Float32);
  const DType wide = is_half(type) ? stash : type;
  const Value steps = cast(iota(call.graph(), range_count(start, limit, delta)), wide);
  // Plain positions have a known range, which can spare a gather its check.
  if (is_integer(type) && as_size(start) == 0 && as_size(delta) == 1) return steps;
  return cast(cast(start, wide) + steps * cast(delta, wide), type);
}

}  // namespace

Family source_ops() {
  return {"Constants and sizes",
          {
              {"Constant", 1, import_constant},
              {"ConstantOfShape", 9, import_constant_of_shape},
              {"EyeLike", 9, import_eye_like},
              {"Range", 11, import_range},
              {"Shape", 1, import_shape},
              {"Size", 1, import_size},
          }};
}

}  // namespace tilefold::onnx
