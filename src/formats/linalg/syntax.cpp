#include "formats/linalg/syntax.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace tilefold::linalg {
namespace {

constexpr std::int64_t kMostListedElements = 32;

void append_hex(std::string& text, unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  text += kDigits[byte / 16];
  text += kDigits[byte % 16];
}

/// MLIR reads a decimal as a float64, and rounds that to its type.
std::string float_literal(Scalar scalar) {
  const double value = scalar.as_double();
  if (!std::isfinite(value)) return fmt::format("0x{:X}", scalar.bits);
  for (const int decimals : {6, 8}) {
    std::string text = fmt::format("{:.{}e}", value, decimals);
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (Scalar::from_double(scalar.type, read) == scalar) return text;
  }
  return fmt::format("{:.16e}", value);
}

/// The part of `tensor` that has the axes from `axis` on, starting at element `next`.
std::string nested_lists(const Tensor& tensor, int axis, std::int64_t& next) {
  if (axis == length(tensor.shape())) {
    return literal(Scalar::read(tensor.type(), tensor.data(), next++));
  }
  std::vector<std::string> items(tensor.shape()[axis]);
  for (std::string& item : items) item = nested_lists(tensor, axis + 1, next);
  return fmt::format("[{}]", listed(items));
}

}  // namespace

int bit_width(DType type) { return type == DType::Bool ? 1 : 8 * size_of(type); }

std::string element_type(DType type) {
  if (type == DType::BFloat16) return "bf16";
  return fmt::format("{}{}", is_float(type) ? 'f' : 'i', bit_width(type));
}

std::string tensor_type(DType type, const Shape& shape) {
  std::string sizes;
  for (const Size& size : shape)
    sizes += size.constant() ? fmt::format("{}x", size.offset()) : "?x";
  return fmt::format("tensor<{}{}>", sizes, element_type(type));
}

std::string literal(Scalar scalar) {
  return is_float(scalar.type) ? float_literal(scalar) : to_string(scalar);
}

std::string dense_literal(const Tensor& tensor) {
  // Bools are always listed, so that nothing depends on how a version of MLIR packs them.
  if (tensor.count() <= kMostListedElements || tensor.type() == DType::Bool) {
    std::int64_t next = 0;
    return fmt::format("dense<{}>", nested_lists(tensor, 0, next));
  }
  std::string text = "dense<\"0x";
  for (const unsigned char byte : std::span(tensor.data<unsigned char>(), tensor.bytes())) {
    append_hex(text, byte);
  }
  return std::move(text) + "\">";
}

std::string string_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (character >= ' ' && character <= '~' && character != '"' && character != '\\') {
      quoted += character;
    } else {
      append_hex(quoted += '\\', character);
    }
  }
  return quoted + '"';
}

std::string listed(const std::vector<std::string>& items) {
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace tilefold::linalg
