#include "backend/cpu/writer.h"

#include <bit>

#include "support/containers.h"

namespace tilefold::cpu {
namespace {

bool is_llvm_float(DType type) { return is_float(type) && !is_half(type); }

int bits_of(DType type) { return type == DType::Bool ? 1 : 8 * size_of(type); }

}  // namespace

std::string type_name(DType element, int lanes) {
  std::string scalar = fmt::format("i{}", bits_of(element));
  if (is_llvm_float(element)) scalar = element == DType::Float32 ? "float" : "double";
  return lanes == 1 ? scalar : fmt::format("<{} x {}>", lanes, scalar);
}

std::string type_suffix(DType element, int lanes) {
  const std::string scalar =
      fmt::format("{}{}", is_llvm_float(element) ? 'f' : 'i', bits_of(element));
  return lanes == 1 ? scalar : fmt::format("v{}{}", lanes, scalar);
}

Vector constant(Scalar value, int lanes) {
  std::string text = std::to_string(
      is_signed_integer(value.type) ? value.as_int() : static_cast<std::int64_t>(value.bits));
  if (value.type == DType::Bool) text = value.bits != 0 ? "true" : "false";
  // LLVM spells a float with the bits of the equal double.
  if (is_llvm_float(value.type))
    text = fmt::format("0x{:016X}", std::bit_cast<std::uint64_t>(value.as_double()));
  if (lanes > 1) text = fmt::format("splat ({} {})", type_name(value.type, 1), text);
  return {value.type, lanes, std::move(text), value};
}

Vector constant_like(const Vector& model, std::int64_t value) {
  return constant(Scalar::from_int(model.element, value), model.lanes);
}

Vector sequence(DType element, int lanes, std::int64_t first) {
  if (lanes == 1) return constant(Scalar::from_int(element, first), 1);
  std::vector<std::string> items;
  items.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    items.push_back(typed(constant(Scalar::from_int(element, first + lane), 1)));
  return {element, lanes, fmt::format("<{}>", fmt::join(items, ", "))};
}

Vector Writer::binary(std::string_view op, const Vector& a, const Vector& b) {
  return value(a.element, a.lanes, "{} {}, {}", op, typed(a), b.name);
}

Vector Writer::compare(std::string_view predicate, const Vector& a, const Vector& b) {
  return value(DType::Bool, a.lanes, "{} {}, {}", predicate, typed(a), b.name);
}

Vector Writer::select(const Vector& condition, const Vector& then, const Vector& otherwise) {
  return value(then.element, then.lanes, "select {}, {}, {}", typed(condition), typed(then),
               typed(otherwise));
}

Vector Writer::convert(std::string_view op, const Vector& a, DType to) {
  if (type_name(a.element, 1) == type_name(to, 1)) return {to, a.lanes, a.name};
  return value(to, a.lanes, "{} {} to {}", op, typed(a), type_name(to, a.lanes));
}

Vector Writer::call(const std::string& function, const std::vector<Vector>& operands) {
  const Vector& first = operands.front();
  const auto types = mapped(operands, [](const Vector& operand) { return type_name(operand); });
  declare(fmt::format("declare {} @{}({})", type_name(first), function, fmt::join(types, ", ")));
  return value(first.element, first.lanes, "call {} @{}({})", type_name(first), function,
               fmt::join(mapped(operands, typed), ", "));
}

Vector Writer::intrinsic(std::string_view name, const std::vector<Vector>& operands) {
  return call(fmt::format("llvm.{}.{}", name, type_suffix(operands[0].element, operands[0].lanes)),
              operands);
}

Vector Writer::splat(const Vector& scalar, int lanes) {
  if (lanes == scalar.lanes) return scalar;
  if (scalar.constant) return constant(*scalar.constant, lanes);
  const std::string type = type_name(scalar.element, lanes);
  const std::string first = named("insertelement {} poison, {}, i32 0", type, typed(scalar));
  return value(scalar.element, lanes,
               "shufflevector {0} {1}, {0} poison, <{2} x i32> zeroinitializer", type, first,
               lanes);
}

Vector Writer::shuffle(const Vector& a, const Vector& b, std::span<const int> lanes) {
  return value(a.element, length(lanes), "shufflevector {}, {}, <{} x i32> <i32 {}>", typed(a),
               typed(b), lanes.size(), fmt::join(lanes, ", i32 "));
}

Vector Writer::lane(const Vector& vector, int index) {
  if (vector.lanes == 1) return vector;
  return value(vector.element, 1, "extractelement {}, i32 {}", typed(vector), index);
}

Vector Writer::from_lanes(const std::vector<Vector>& scalars) {
  if (scalars.size() == 1) return scalars.front();
  Vector vector{scalars.front().element, length(scalars), "poison"};
  for (int index = 0; index < vector.lanes; ++index) {
    vector.name =
        named("insertelement {}, {}, i32 {}", typed(vector), typed(scalars[index]), index);
  }
  return vector;
}

void Writer::start_block(const std::string& name) {
  block_ = name;
  body_ += name.substr(1) + ":\n";
}

void Writer::branch(const Vector& condition, const std::function<void()>& then,
                    const std::function<void()>& otherwise) {
  const std::string first = fresh_name();
  const std::string second = fresh_name();
  const std::string done = fresh_name();
  line("br {}, label {}, label {}", typed(condition), first, second);
  start_block(first);
  then();
  line("br label {}", done);
  start_block(second);
  otherwise();
  line("br label {}", done);
  start_block(done);
}

std::string Writer::finish(const std::string& header) && {
  return fmt::format("{} {{\nentry:\n{}}}\n\n{}\n", header, body_, fmt::join(declarations_, "\n"));
}

}  // namespace tilefold::cpu
