#include <fmt/core.h>

#include <charconv>

#include "formats/mlir/reader.h"

namespace tilefold::mlir {
namespace {

bool is_hex(const Literal& literal) { return literal.token.text.starts_with("0x"); }

/// None unless `text` is such a number and no more.
template <typename Number, typename... Base>
std::optional<Number> read(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<std::uint64_t> magnitude(const Literal& literal) {
  const std::string_view text = literal.token.text;
  if (literal.token.kind == Token::Kind::Word) return text == "true" ? 1 : 0;
  return is_hex(literal) ? read<std::uint64_t>(text.substr(2), 16) : read<std::uint64_t>(text);
}

std::uint64_t all_ones(int bits) { return ~std::uint64_t{0} >> (64 - bits); }

/// Hex digits give a float's bits, which is how infinities and NaN are written.
std::optional<Scalar> as_float(const Literal& literal, DType type) {
  if (is_hex(literal)) {
    const std::optional<std::uint64_t> bits = magnitude(literal);
    if (!bits || literal.is_negative || *bits > all_ones(8 * size_of(type))) return std::nullopt;
    return Scalar{type, *bits};
  }
  const std::optional<double> value = read<double>(literal.token.text);
  if (!value) return std::nullopt;
  return Scalar::from_double(type, literal.is_negative ? -*value : *value);
}

/// A signless type takes the values of both the signed and the unsigned one.
std::optional<Scalar> as_integer(const Literal& literal, const ElementType& type, DType storage) {
  const std::uint64_t most = all_ones(type.bits);
  const std::uint64_t most_negative = is_unsigned_integer(storage) ? 0 : most / 2 + 1;
  const bool is_signed = type.name.starts_with('s') || type.name == "index";
  const std::uint64_t most_positive = is_signed ? most / 2 : most;
  const std::optional<std::uint64_t> size = magnitude(literal);
  if (!size || *size > (literal.is_negative ? most_negative : most_positive)) return std::nullopt;
  return from_low_bits(storage, type.bits, literal.is_negative ? -*size : *size);
}

}  // namespace

Scalar from_low_bits(DType storage, int bits, std::uint64_t word) {
  const bool is_negative = is_signed_integer(storage) && ((word >> (bits - 1)) & 1U) != 0;
  const std::uint64_t extended = is_negative ? word | ~all_ones(bits) : word & all_ones(bits);
  return {storage, extended & all_ones(8 * size_of(storage))};
}

Literal parse_literal(Lexer& lexer) {
  if (lexer.at("true") || lexer.at("false")) return {lexer.take()};
  const bool is_negative = lexer.accept("-");
  return {lexer.expect(Token::Kind::Number, "a number"), is_negative};
}

bool is_fraction(const Literal& literal) {
  return literal.token.kind == Token::Kind::Number && !is_hex(literal) &&
         literal.token.text.find_first_of(".eE") != std::string_view::npos;
}

Scalar to_scalar(const Lexer& lexer, const Literal& literal, const ElementType& type) {
  const DType storage = *type.storage;
  const std::optional<Scalar> scalar =
      is_float(storage) ? as_float(literal, storage) : as_integer(literal, type, storage);
  if (scalar) return *scalar;
  lexer.fail(literal.token.position,
             fmt::format("{}{} is no value of type {}", literal.is_negative ? "-" : "",
                         abridged(literal.token.text), type.name));
}

std::int64_t parse_integer(Lexer& lexer) {
  return to_scalar(lexer, parse_literal(lexer), element_type("si64")).as_int();
}

}  // namespace tilefold::mlir
