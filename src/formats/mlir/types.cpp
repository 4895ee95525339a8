#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/mlir/reader.h"
#include "support/limits.h"

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

constexpr auto kNamedTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"f32", DType::Float32},
    {"f16", DType::Float16},
    {"bf16", DType::BFloat16},
    {"f64", DType::Float64},
    {"index", DType::Int64},
});
constexpr std::array kSigned{DType::Int8, DType::Int16, DType::Int32, DType::Int64};
constexpr std::array kUnsigned{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};

/// The 8 of `i8`, `si8` or `ui8`, and 0 for any other word.
int integer_bits(std::string_view word) {
  if (word.starts_with('s') || word.starts_with('u')) word.remove_prefix(1);
  if (!word.starts_with('i')) return 0;
  int bits = 0;
  const char* end = word.data() + word.size();
  return std::from_chars(word.data() + 1, end, bits).ptr == end ? bits : 0;
}

/// Takes what is between `tensor<` and the element type. The lexer has cut `4x0xf32` otherwise.
std::optional<std::vector<std::int64_t>> parse_sizes(Lexer& lexer) {
  const auto expect_x = [&] {
    if (!lexer.token().text.starts_with('x')) lexer.fail_expecting("`x`");
    lexer.take_prefix(1);
  };
  if (lexer.accept("*")) {
    expect_x();
    return std::nullopt;
  }
  std::vector<std::int64_t> sizes;
  for (; lexer.at("?") || lexer.at(Kind::Number); expect_x()) {
    if (sizes.size() == kMaxRank) {
      lexer.fail(lexer.position(), fmt::format("the rank is above the limit of {}", kMaxRank));
    }
    std::int64_t& size = sizes.emplace_back(kDynamic);
    if (lexer.accept("?")) continue;
    const std::string_view text = lexer.token().text;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc()) lexer.fail(lexer.position(), "this size does not fit in 64 bits");
    lexer.take_prefix(end - text.data());
  }
  return sizes;
}

Type parse_tensor(Reader& reader) {
  reader.expect("<");
  Type tensor{.kind = Type::Kind::Tensor, .shape = parse_sizes(reader)};
  const Position position = reader.position();
  Type element = parse_type(reader);
  if (element.kind != Type::Kind::Element) reader.fail(position, "this is no element type");
  tensor.element = std::move(element.element);
  if (reader.at(",")) reader.fail(reader.position(), "a tensor with an encoding is unsupported");
  reader.expect(">");
  return tensor;
}

Type parse_shape(Lexer& lexer) {
  lexer.expect("<");
  if (!lexer.at(Kind::Number)) lexer.fail_expecting("a rank");
  const std::int64_t rank = parse_integer(lexer);
  lexer.expect(">");
  return {Type::Kind::Shape, element_type("index"), std::vector{rank}};
}

/// `<i8<-127:127>:f32, 0.5:3>`, or along an axis `<u8:f32:0, {0.5:3, 0.25}>`.
ElementType parse_quantized(Lexer& lexer) {
  lexer.expect("<");
  const std::string_view storage = lexer.expect(Kind::Word, "a storage type").text;
  const bool lacks_i = storage.starts_with('u') && !storage.starts_with("ui");
  ElementType type = element_type(lacks_i ? fmt::format("ui{}", storage.substr(1)) : storage);
  if (lexer.at("<")) lexer.skip_group();
  lexer.expect(":");
  lexer.expect(Kind::Word, "a float type");

  Quantization& quantization = type.quantization.emplace();
  if (lexer.accept(":")) {
    if (lexer.at("{")) lexer.fail(lexer.position(), "quantisation by blocks is unsupported");
    quantization.axis = parse_integer(lexer);
  }
  lexer.expect(",");
  const ElementType scale = element_type("f64");
  const auto take_parameters = [&] {
    quantization.scales.push_back(to_scalar(lexer, parse_literal(lexer), scale).as_double());
    quantization.zero_points.push_back(lexer.accept(":") ? parse_integer(lexer) : 0);
  };
  if (quantization.axis) {
    lexer.expect("{");
    lexer.list("}", take_parameters);
  } else {
    take_parameters();
  }
  lexer.expect(">");
  return type;
}

}  // namespace

ElementType element_type(std::string_view word) {
  ElementType type{std::string(word)};
  for (const auto& [name, storage] : kNamedTypes) {
    if (word == name) return {type.name, storage, 8 * size_of(storage)};
  }
  type.bits = integer_bits(word);
  if (type.bits == 0) return type;
  const auto& types = word.starts_with('u') ? kUnsigned : kSigned;
  const auto holds = [&](DType storage) { return 8 * size_of(storage) >= type.bits; };
  if (const auto* least = std::ranges::find_if(types, holds); least != types.end()) {
    type.storage = type.bits == 1 ? DType::Bool : *least;
  }
  return type;
}

bool at_type(const Lexer& lexer) {
  return lexer.at(Kind::Type) || lexer.at("tensor") ||
         (lexer.at(Kind::Word) && element_type(lexer.token().text).bits > 0);
}

Type parse_type(Reader& reader) {
  if (!reader.at(Kind::Word) && !reader.at(Kind::Type)) reader.fail_expecting("a type");
  if (at_alias(reader)) return reader.expand(parse_type);
  const std::string_view name = reader.take().text;
  if (name == "tensor") {
    const Reader::Level level(reader);
    return parse_tensor(reader);
  }
  if (name == "!tosa.shape") return parse_shape(reader);
  if (name == "!quant.uniform") return {.element = parse_quantized(reader)};
  if (!reader.at("<")) return {.element = element_type(name)};
  reader.skip_group();
  return {.element = {fmt::format("{}<...>", name)}};
}

std::vector<Type> parse_types(Reader& reader) {
  std::vector<Type> types;
  const auto take_type = [&] { types.push_back(parse_type(reader)); };
  if (reader.accept("(")) {
    reader.list(")", take_type);
  } else {
    take_type();
  }
  return types;
}

}  // namespace tilefold::mlir
