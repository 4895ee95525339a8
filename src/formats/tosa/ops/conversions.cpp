// Ops that give elements another type or scale.

#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

Value import_cast(Call& call) {
  Value x = call.operand(0);
  if (call.flag("input_unsigned", false)) x = as_unsigned(x);
  const DType type = call.result_type();
  if (!is_integer(type)) return cast(x, type);
  const bool is_rounded = is_float(x.type());
  const Value result = cast(is_rounded ? graph::elementwise(ScalarOp::Round, {x}) : x, type);

  // i4 and i48 are narrower than their storage.
  const int bits = call.result().element.bits, spare = 8 * size_of(type) - bits;
  if (spare == 0) return result;
  if (is_rounded) return saturate(result, integer_range(bits, is_unsigned_integer(type)));
  return shift_right(shift_left(result, like(result, spare)), like(result, spare));
}

/// These change only what the bits are called.
Value import_reinterpretation(Call& call) {
  const Value x = call.operand(0);
  return bitcast(x, with_sign(x.type(), !is_unsigned_integer(call.result_type())));
}

/// Any rounding is allowed for INEXACT_ROUND.
bool rounds_twice(Call& call) {
  const auto mode = call.choice("rounding_mode", {"SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND"});
  return mode ? mode == "DOUBLE_ROUND" : call.flag("double_round");
}

/// A type is unsigned by its flag, or in the versions without flags, by itself.
DType flagged_type(Call& call, std::string_view flag, DType type) {
  return with_sign(type, !call.flag(flag, is_unsigned_integer(type)));
}

/// One value for each of the last axis of `x`, or one for all.
Value channel_values(Call& call, std::string_view name, int position, Value x) {
  std::optional<Value> values = call.optional_operand(position);
  if (!values) {
    const Shape list = call.sizes(name, std::nullopt, position);
    values = from_sizes(call.graph(), DType::Int64, {length(list)}, list);
  }
  const std::string what = fmt::format("the {}", name);
  require_integers(*values, what);
  if (!call.flag("per_channel")) return as_scalar(*values, what);
  require_rank_at_least(x, 1, "an input with channels");
  require_shape(*values, {x.size(-1)}, what);
  return *values;
}

/// The specification asks for 2 to 62, but converters go beyond that for channels of zeros.
void check_known_shifts(Value shifts) {
  if (!known_contents(shifts)) return;
  for (const std::int64_t shift : integer_contents(shifts)) {
    if (shift < 0 || shift > 63) shifts.graph().fail("a shift must be 0 to 63, but is {}", shift);
  }
}

struct Rescaling {
  std::optional<Value> input_zero;
  Value multiplier, shift;
  std::optional<Value> output_zero;
  IntegerRange range;  ///< of the result
};

/// The one integer that `value` is known to be. No value stands for 0.
std::optional<std::int64_t> known_integer(std::optional<Value> value) {
  if (!value) return 0;
  if (value->rank() > 0 || !known_contents(*value)) return std::nullopt;
  return integer_contents(*value)[0];
}

/// Converters change a type's sign or width by a rescale that can neither round nor saturate. That
/// needs no wider type than the result's.
std::optional<Value> rescale_exactly(Value x, const Rescaling& rescaling, DType type) {
  const auto from = known_integer(rescaling.input_zero), to = known_integer(rescaling.output_zero);
  const auto multiplier = known_integer(rescaling.multiplier),
             shift = known_integer(rescaling.shift);
  if (size_of(x.type()) > 2 || !from || !to || !multiplier || !shift) return std::nullopt;
  const std::int64_t factor = *multiplier >> *shift;
  if (factor < 1 || factor > INT32_MAX || factor << *shift != *multiplier) return std::nullopt;
  const std::int64_t offset = *to - *from * factor;
  const IntegerRange input = integer_range(x.type());
  if (input.least * factor + offset < rescaling.range.least ||
      input.most * factor + offset > rescaling.range.most) {
    return std::nullopt;
  }
  const auto wrapped = [&](std::int64_t n) {
    return constant(x.graph(), Scalar::from_int(type, n));
  };
  return cast(x, type) * wrapped(factor) + wrapped(offset);
}

Value import_rescale(Call& call) {
  const Value input = call.operand(0);
  require_integers(input, "the input");
  const int bits = call.result().element.bits;
  if (!is_integer(call.result_type()) || bits > 32) {
    call.graph().fail("the result must hold integers of up to 32 bits");
  }
  const Value x = bitcast(input, flagged_type(call, "input_unsigned", input.type()));
  const DType type = flagged_type(call, "output_unsigned", call.result_type());
  const Value multiplier = channel_values(call, "multiplier", 1, x);
  const Value shift = channel_values(call, "shift", 2, x);
  check_known_shifts(shift);
  const bool is_wide = call.flag("scale32"), double_round = rounds_twice(call);
  if (double_round && !is_wide) call.graph().fail("double rounding needs scale32");
  if (is_wide && size_of(x.type()) > 4)
    call.graph().fail("scale32 needs an input of up to 32 bits");

  const Rescaling rescaling{zero_point(call, 3, "input_zp", x.type()), multiplier, shift,
                            zero_point(call, 4, "output_zp", type),
                            integer_range(bits, is_unsigned_integer(type))};
  if (const auto exact = rescale_exactly(x, rescaling, call.result_type())) return *exact;
  const Value value =
      centered(x, rescaling.input_zero, size_of(x.type()) < 4 ? DType::Int32 : x.type());
  return uncentered(apply_scale(value, multiplier, shift, double_round), rescaling.output_zero,
                    rescaling.range, call.result_type());
}

Value import_apply_scale(Call& call) {
  for (const int k : {0, 1, 2}) require_integers(call.operand(k), "each operand");
  return apply_scale(call.operand(0), call.operand(1), call.operand(2), rounds_twice(call));
}

/// Every element has an entry, so no index needs a check.
Value import_table(Call& call) {
  const Value x = call.operand(0), table = call.operand(1);
  if ((x.type() != DType::Int8 && x.type() != DType::Int16) || table.type() != x.type()) {
    call.graph().fail("the input and the table must both be int8 or int16, but are {} and {}",
                      name(x.type()), name(table.type()));
  }
  require_shape(table, {x.type() == DType::Int8 ? 256 : 513}, "the table");
  const auto entry = [&](Value place, int offset) {
    return take_unchecked(table, cast(place + like(place, offset), DType::Int64), 0);
  };
  const Value wide = cast(x, DType::Int32);
  if (x.type() == DType::Int8) return entry(wide, 128);

  // The low 7 bits interpolate between two entries.
  const Value seven = like(wide, 7), place = shift_right(wide, seven);
  const Value low = cast(entry(place, 256), DType::Int32);
  const Value high = cast(entry(place, 257), DType::Int32);
  return shift_left(low, seven) +
         (high - low) * graph::elementwise(ScalarOp::And, {wide, like(wide, 127)});
}

}  // namespace

Family conversion_ops() {
  return {"Conversions",
          {
              {"tosa.apply_scale", import_apply_scale},
              {"tosa.cast", import_cast},
              {"tosa.rescale", import_rescale},
              {"tosa.table", import_table},
              {"builtin.unrealized_conversion_cast", import_reinterpretation},
              {"quant.scast", import_reinterpretation},
          }};
}

}  // namespace tilefold::tosa
