#include <fmt/core.h>

#include <set>

#include "formats/mlir/reader.h"
#include "support/containers.h"

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

Attribute to_number(const Lexer& lexer, const Literal& literal, const ElementType& type) {
  if (!type.storage) return {};
  const Scalar scalar = to_scalar(lexer, literal, type);
  return is_float(scalar.type) ? Attribute{scalar.as_double()} : Attribute{scalar.as_int()};
}

Attribute parse_number(Reader& reader) {
  const Literal literal = parse_literal(reader);
  if (reader.accept(":")) return to_number(reader, literal, parse_type(reader).element);
  return to_number(reader, literal, element_type(is_fraction(literal) ? "f64" : "i64"));
}

/// `<i64: 1, 2>` or `<i64>`.
List parse_array(Reader& reader) {
  reader.expect("<");
  const ElementType type = parse_type(reader).element;
  if (!reader.at(">")) reader.expect(":");
  List items;
  reader.list(">", [&] { items.push_back(to_number(reader, parse_literal(reader), type)); });
  return items;
}

void parse_entries(Reader& reader, std::string_view close, Dictionary& into) {
  const Reader::Level level(reader);
  reader.list(close, [&] {
    NamedAttribute entry{.position = reader.position()};
    entry.name = reader.take_name();
    if (reader.accept("=")) entry.attribute = parse_attribute(reader);
    into.push_back(std::move(entry));
  });
}

Dictionary parse_entries(Reader& reader, std::string_view close) {
  Dictionary dictionary;
  parse_entries(reader, close, dictionary);
  require_distinct_names(reader, dictionary);
  return dictionary;
}

/// What follows the name of an attribute that means nothing to us.
Attribute skip_body(Reader& reader) {
  if (reader.at("<")) reader.skip_group();
  if (reader.accept(":")) parse_type(reader);
  return {};
}

/// TOSA's own attributes are enumerations, `<A>`, and structures, `<a = 1, b = 2>`.
Attribute parse_tosa_body(Reader& reader, bool starts_with_name) {
  reader.expect("<");
  if (starts_with_name) reader.take_name();
  if (!reader.next_is(">")) return {parse_entries(reader, ">")};
  Attribute choice{reader.take_name()};
  reader.expect(">");
  return choice;
}

Attribute parse_dialect_attribute(Reader& reader) {
  if (at_alias(reader)) return reader.expand(parse_attribute);
  const std::string_view name = reader.take().text;
  if (name != "#tosa" && !name.starts_with("#tosa.")) return skip_body(reader);
  return parse_tosa_body(reader, name == "#tosa");
}

Attribute parse_word(Reader& reader) {
  if (at_constant(reader)) return {parse_constant(reader)};
  if (reader.accept("array")) return {parse_array(reader)};
  if (reader.accept("unit")) return {};
  if (reader.accept("loc")) {
    reader.skip_group();
    return {};
  }
  std::string word = reader.take_name();
  return reader.at("<") ? skip_body(reader) : Attribute{std::move(word)};
}

/// Of `@module::@function` the last name is enough, since no two functions share one.
std::string parse_symbol(Lexer& lexer) {
  std::string name = lexer.take_name();
  while (lexer.accept(":")) {
    lexer.expect(":");
    name = lexer.take_name();
  }
  return name;
}

}  // namespace

Attribute function_type(const std::vector<Type>& inputs, const std::vector<Type>& results) {
  const auto as_attribute = [](const Type& type) { return Attribute{type}; };
  return {List{{mapped(inputs, as_attribute)}, {mapped(results, as_attribute)}}};
}

Attribute parse_attribute(Reader& reader) {
  if (reader.at(Kind::Number) || reader.at("-") || reader.at("true") || reader.at("false")) {
    return parse_number(reader);
  }
  if (at_type(reader)) return {parse_type(reader)};
  if (reader.at(Kind::Word)) return parse_word(reader);
  if (reader.at(Kind::String)) return {reader.take_name()};
  if (reader.at(Kind::Symbol)) return {parse_symbol(reader)};
  if (reader.at(Kind::Attribute)) return parse_dialect_attribute(reader);
  if (reader.at("<")) return parse_tosa_body(reader, false);
  if (reader.accept("{")) return {parse_entries(reader, "}")};
  if (reader.at("(")) {
    const std::vector<Type> inputs = parse_types(reader);
    reader.expect("->");
    return function_type(inputs, parse_types(reader));
  }
  if (!reader.accept("[")) reader.fail_expecting("an attribute");
  const Reader::Level level(reader);
  List items;
  reader.list("]", [&] { items.push_back(parse_attribute(reader)); });
  return {std::move(items)};
}

void parse_dictionary(Reader& reader, Dictionary& into) {
  const bool is_properties = reader.accept("<");
  reader.expect("{");
  parse_entries(reader, "}", into);
  if (is_properties) reader.expect(">");
}

void require_distinct_names(const Lexer& lexer, const Dictionary& dictionary) {
  std::set<std::string_view> seen;
  for (const NamedAttribute& entry : dictionary) {
    if (seen.insert(entry.name).second) continue;
    lexer.fail(entry.position, fmt::format("attribute `{}` is given twice", abridged(entry.name)));
  }
}

}  // namespace tilefold::mlir
