#include "formats/linalg/scalars.h"

#include <array>

#include "support/error.h"

namespace tilefold::linalg {
namespace {

using enum ScalarOp;

/// An op's name, or a comparison's predicate, for each kind of type. Bool counts as unsigned.
struct Spelling {
  ScalarOp op;
  std::string_view floats, signed_integers, unsigned_integers;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {Add, "arith.addf", "arith.addi", "arith.addi"},
    {Sub, "arith.subf", "arith.subi", "arith.subi"},
    {Mul, "arith.mulf", "arith.muli", "arith.muli"},
    {Div, "arith.divf", "arith.divsi", "arith.divui"},
    {Rem, "arith.remf", "arith.remsi", "arith.remui"},
    {Pow, "math.powf", "math.ipowi", "math.ipowi"},
    {Neg, "arith.negf"},
    {Abs, "math.absf"},
    {Min, "arith.minimumf", "arith.minsi", "arith.minui"},
    {Max, "arith.maximumf", "arith.maxsi", "arith.maxui"},
    {MinNumber, "arith.minnumf", "arith.minsi", "arith.minui"},
    {MaxNumber, "arith.maxnumf", "arith.maxsi", "arith.maxui"},
    {MinFinite, "arith.minimumf"},
    {MaxFinite, "arith.maximumf"},
    {Equal, "oeq", "eq", "eq"},
    {NotEqual, "une", "ne", "ne"},
    {Less, "olt", "slt", "ult"},
    {LessEqual, "ole", "sle", "ule"},
    {And, "", "arith.andi", "arith.andi"},
    {Or, "", "arith.ori", "arith.ori"},
    {Xor, "", "arith.xori", "arith.xori"},
    {ShiftLeft, "", "arith.shli", "arith.shli"},
    {ShiftRight, "", "arith.shrsi", "arith.shrui"},
});

std::string spell(ScalarOp op, DType type) {
  const auto row = std::ranges::find(kSpellings, op, &Spelling::op);
  // The math dialect names the other functions as the C library does.
  if (row == kSpellings.end()) return fmt::format("math.{}", info(op).name);
  if (is_float(type)) return std::string(row->floats);
  return std::string(is_signed_integer(type) ? row->signed_integers : row->unsigned_integers);
}

/// MLIR's own op, without guards.
Value bare(Block& block, ScalarOp op, const std::vector<Value>& operands) {
  const DType type = operands.front().type;
  if (is_comparison(op)) return compare(block, spell(op, type), operands[0], operands[1]);
  const std::string names = listed(operands, [](const Value& operand) { return operand.name; });
  return {block.define("{} {} : {}", spell(op, type), names, element_type(type)), type};
}

Value convert(Block& block, std::string_view op, const Value& value, DType to) {
  return {block.define("arith.{} {} : {} to {}", op, value.name, element_type(value.type),
                       element_type(to)),
          to};
}

/// Div or Rem. Dividing by 0, or the least integer by -1, would trap, so these divide by 1.
Value divide_integers(Block& block, ScalarOp op, const Value& a, const Value& b) {
  const bool is_signed = is_signed_integer(a.type);
  if (b.constant && b.constant->bits != 0 && !(is_signed && b.constant->as_int() == -1)) {
    return bare(block, op, {a, b});
  }
  Value would_trap = compare(block, "eq", b, block.constant(a.type, 0));
  if (is_signed) {
    would_trap = bare(block, Or, {would_trap, compare(block, "eq", b, block.constant(a.type, -1))});
  }
  const Value result =
      bare(block, op, {a, select(block, would_trap, block.constant(a.type, 1), b)});
  if (op == Rem) return result;
  // For 0 and -1, the product is the quotient.
  return select(block, would_trap, bare(block, Mul, {a, b}), result);
}

Value modulo(Block& block, const Value& a, const Value& b) {
  Value rest = apply(block, Rem, {a, b});
  if (is_unsigned_integer(a.type)) return rest;
  const Value zero = block.constant(a.type, 0);
  const Value is_negative = bare(block, Less, {b, zero});
  const Value signs_differ = bare(block, Xor, {bare(block, Less, {rest, zero}), is_negative});
  const Value moved = select(block, signs_differ, bare(block, Add, {rest, b}), rest);
  const Value negative_zero = block.constant(Scalar::from_double(a.type, -0.0));
  const Value signed_zero =
      is_float(a.type) ? select(block, is_negative, negative_zero, zero) : zero;
  return select(block, bare(block, Equal, {rest, zero}), signed_zero, moved);
}

/// math.ipowi takes its exponent as signed, and divides by the base if that is negative.
Value integer_power(Block& block, const Value& base, const Value& exponent) {
  const Value one = block.constant(base.type, 1);
  const Value parity = bare(block, And, {exponent, one});
  if (is_unsigned_integer(base.type)) {
    const Value square = bare(block, Mul, {base, base});
    const Value even = bare(block, Pow, {square, bare(block, ShiftRight, {exponent, one})});
    return bare(block, Mul, {even, bare(block, Pow, {base, parity})});
  }
  const Value zero = block.constant(base.type, 0);
  const Value is_negative = bare(block, Less, {exponent, zero});
  const Value power = bare(block, Pow, {base, select(block, is_negative, parity, exponent)});
  const Value is_fraction =
      bare(block, And, {is_negative, compare(block, "ne", apply(block, Abs, {base}), one)});
  return select(block, is_fraction, zero, power);
}

Value shift(Block& block, ScalarOp op, const Value& value, const Value& count) {
  const std::uint64_t most = bit_width(value.type) - 1;
  if (count.constant && count.constant->bits <= most) return bare(block, op, {value, count});
  // Seen as unsigned, a negative count is too large.
  const Value limit = block.constant(Scalar{count.type, most});
  const Value limited{
      block.define("arith.minui {}, {} : {}", count.name, limit.name, element_type(count.type)),
      count.type};
  Value shifted = bare(block, op, {value, limited});
  if (op == ShiftRight && is_signed_integer(value.type)) return shifted;
  const Value fits = compare(block, "ule", count, limit);
  return select(block, fits, shifted, block.constant(value.type, 0));
}

/// The poison of a conversion that is out of range does not get past a select that drops it.
Value saturate(Block& block, const Value& value, DType to) {
  const Value wide = cast(block, value, compute_type(value.type));
  const Scalar most = Scalar::highest(to);
  const Value raised = bare(block, Max, {wide, block.constant(Scalar::lowest(to).cast(wide.type))});
  const Value truncated = convert(block, is_signed_integer(to) ? "fptosi" : "fptoui", raised, to);
  const Value overflows = compare(block, "oge", wide, block.constant(most.cast(wide.type)));
  const Value limited = select(block, overflows, block.constant(most), truncated);
  const Value is_undefined = is_nan(block, wide);
  return select(block, is_undefined, block.constant(to, 0), limited);
}

}  // namespace

Value apply(Block& block, ScalarOp op, const std::vector<Value>& operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  if (op == Select) return select(block, a, operands[1], b);
  if (op == Mod) return modulo(block, a, b);
  if (is_float(a.type)) return bare(block, op, operands);
  switch (op) {
    case Div:
    case Rem: return divide_integers(block, op, a, b);
    case Pow: return integer_power(block, a, b);
    case ShiftLeft:
    case ShiftRight: return shift(block, op, a, b);
    case Neg: return bare(block, Sub, {block.constant(a.type, 0), a});
    case Not: return bare(block, Xor, {a, block.constant(a.type, -1)});
    case Abs: return is_signed_integer(a.type) ? bare(block, Max, {a, apply(block, Neg, {a})}) : a;
    default: return bare(block, op, operands);
  }
}

Value cast(Block& block, const Value& value, DType to) {
  const DType from = value.type;
  if (element_type(from) == element_type(to)) return {value.name, to};
  if (to == DType::Bool) return bare(block, NotEqual, {value, block.constant(from, 0)});
  const bool widens = bit_width(from) < bit_width(to);
  if (is_float(from)) {
    if (!is_float(to)) return saturate(block, value, to);
    if (is_half(from) && is_half(to)) return cast(block, cast(block, value, DType::Float32), to);
    return convert(block, widens ? "extf" : "truncf", value, to);
  }
  const bool is_signed = is_signed_integer(from);
  if (is_float(to)) return convert(block, is_signed ? "sitofp" : "uitofp", value, to);
  if (!widens) return convert(block, "trunci", value, to);
  return convert(block, is_signed ? "extsi" : "extui", value, to);
}

Value bitcast(Block& block, const Value& value, DType to) {
  if (element_type(value.type) == element_type(to)) return {value.name, to};
  return convert(block, "bitcast", value, to);
}

Value select(Block& block, const Value& condition, const Value& then, const Value& otherwise) {
  return {block.define("arith.select {}, {}, {} : {}", condition.name, then.name, otherwise.name,
                       element_type(then.type)),
          then.type};
}

Value compare(Block& block, std::string_view predicate, const Value& a, const Value& b) {
  return {block.define("arith.cmp{} {}, {}, {} : {}", is_float(a.type) ? 'f' : 'i', predicate,
                       a.name, b.name, element_type(a.type)),
          DType::Bool};
}

Value is_nan(Block& block, const Value& value) { return compare(block, "uno", value, value); }

Value print_op(Block& block, const structured::Node& node, const std::vector<Value>& values) {
  const auto op = std::get<ScalarOp>(node.op);
  const auto operands = mapped(node.operands, [&](structured::NodeId id) { return values[id]; });
  if (op == ScalarOp::Bitcast) return bitcast(block, operands[0], node.type);
  return is_conversion(op) ? cast(block, operands[0], node.type) : apply(block, op, operands);
}

}  // namespace tilefold::linalg
