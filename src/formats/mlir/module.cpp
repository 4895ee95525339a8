// Modules and functions. The custom form of a function becomes the attributes of its generic form.

#include <fmt/core.h>

#include <set>
#include <utility>

#include "formats/mlir/names.h"
#include "formats/mlir/operations.h"
#include "support/containers.h"

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

/// The name of the operation that starts here, in either form, without a dialect that may be left
/// out.
std::string_view short_name(const Lexer& lexer) {
  std::string_view name = lexer.token().text;
  if (lexer.at(Kind::String)) name = name.substr(1, name.size() - 2);
  for (const std::string_view dialect : {"builtin.", "func."}) {
    if (name.starts_with(dialect)) return name.substr(dialect.size());
  }
  return name;
}

/// The generic form of an operation that has one region, and no operands or results.
template <typename TakeRegion>
Dictionary parse_generic_container(Reader& reader, TakeRegion&& take_region) {
  Dictionary attributes;
  for (const char* mark : {"(", ")"}) reader.expect(mark);
  if (reader.at("<")) parse_dictionary(reader, attributes);
  reader.expect("(");
  take_region();
  reader.expect(")");
  if (reader.at("{")) parse_dictionary(reader, attributes);
  for (const char* mark : {":", "(", ")", "->", "(", ")"}) reader.expect(mark);
  return attributes;
}

/// The arguments or the results of a function in the custom form.
struct Ports {
  std::vector<Type> types;
  List attributes;
  std::vector<Argument> named;
};

Ports parse_ports(Reader& reader) {
  Ports ports;
  reader.expect("(");
  reader.list(")", [&] {
    if (reader.at(Kind::Value)) {
      ports.types.push_back(ports.named.emplace_back(parse_argument(reader)).type);
    } else {
      ports.types.push_back(parse_type(reader));
    }
    ports.attributes.push_back(reader.at("{") ? parse_attribute(reader) : Attribute());
    parse_location(reader);
  });
  return ports;
}

/// Takes all that stands before the body, and gives the arguments that it names.
std::vector<Argument> parse_heading(Reader& reader, Dictionary& attributes) {
  const Position position = reader.position();
  const auto add = [&](const char* name, Attribute attribute) {
    attributes.push_back({name, std::move(attribute), position});
  };
  if (reader.at(Kind::Word)) add("sym_visibility", {reader.take_name()});
  if (!reader.at(Kind::Symbol)) reader.fail_expecting("a function's name such as `@main`");
  add("sym_name", {reader.take_name()});
  Ports inputs = parse_ports(reader), results;
  if (reader.accept("->"))
    results = reader.at("(") ? parse_ports(reader) : Ports{parse_types(reader)};
  add("function_type", function_type(inputs.types, results.types));
  add("arg_attrs", {std::move(inputs.attributes)});
  add("res_attrs", {std::move(results.attributes)});
  if (reader.accept("attributes")) parse_dictionary(reader, attributes);
  return std::move(inputs.named);
}

/// The inputs (0) or results (1) of a function, whose type was called `type` before MLIR 15.
std::optional<std::vector<Type>> stated_types(const Dictionary& attributes, int side) {
  const Attribute* type = find(attributes, "function_type");
  const auto* sides = get<List>(type ? type : find(attributes, "type"));
  const auto* items = sides && sides->size() == 2 ? get<List>(&(*sides)[side]) : nullptr;
  if (items == nullptr) return std::nullopt;
  std::vector<Type> types;
  for (const Attribute& item : *items) {
    if (get<Type>(&item) == nullptr) return std::nullopt;
    types.push_back(*get<Type>(&item));
  }
  return types;
}

void require_types(const Lexer& lexer, const Function& function, const std::vector<ValueId>& ids,
                   const std::vector<Type>& types, std::string_view what, Position position) {
  if (ids.size() != types.size()) {
    lexer.fail(position, fmt::format("@{} has {} {}s, but its body has {}", abridged(function.name),
                                     types.size(), what, ids.size()));
  }
  for (int k = 0; k < length(ids); ++k) {
    const Value& value = function.values[ids[k]];
    if (value.type == types[k]) continue;
    lexer.fail(position, fmt::format("{} {} of @{} has type {}, but {} has type {}", what, k,
                                     abridged(function.name), to_string(types[k]), value.name,
                                     to_string(value.type)));
  }
}

void apply_attributes(const Lexer& lexer, const Dictionary& attributes, Function& function) {
  require_distinct_names(lexer, attributes);
  const auto* name = get<std::string>(find(attributes, "sym_name"));
  const auto* visibility = get<std::string>(find(attributes, "sym_visibility"));
  const auto inputs = stated_types(attributes, 0), results = stated_types(attributes, 1);
  if (name == nullptr || !inputs || !results) {
    lexer.fail(function.position, "a function needs a `sym_name` and a `function_type`");
  }
  function.name = *name;
  function.is_public = visibility == nullptr || *visibility == "public";
  if (const std::optional<Region>& body = function.body) {
    require_types(lexer, function, body->arguments, *inputs, "argument", function.position);
    require_types(lexer, function, body->results, *results, "result", body->end);
  }
  name_ports(function, length(*inputs), length(*results), attributes);
}

Function parse_function(Reader& reader) {
  Function function{.position = reader.position()};
  OperationParser parser(reader);
  Dictionary attributes;
  if (reader.take().kind == Kind::String) {
    attributes = parse_generic_container(reader, [&] {
      const bool is_declaration = reader.next_is("}");
      function.body = parser.region();
      if (is_declaration) function.body.reset();
    });
  } else {
    std::vector<Argument> arguments = parse_heading(reader, attributes);
    if (reader.at("{")) function.body = parser.region(std::move(arguments));
  }
  parse_location(reader);
  function.values = parser.take_values();
  apply_attributes(reader, attributes, function);
  return function;
}

/// A declaration such as `tosa.variable` matters only to ops that are unsupported themselves.
void skip_global(Reader& reader) {
  const Operation op = OperationParser(reader).operation();
  if (!op.results.empty() || !op.regions.empty()) {
    reader.fail(op.position, fmt::format("{} must be inside a function", abridged(op.name)));
  }
}

void parse_member(Reader& reader, Module& module);

/// Its attributes say nothing about results.
void parse_module(Reader& reader, Module& module) {
  const auto take_members = [&] {
    const Reader::Level level(reader);
    reader.expect("{");
    if (reader.at(Kind::Label)) {
      reader.take();
      reader.expect(":");
    }
    while (!reader.accept("}")) parse_member(reader, module);
  };
  if (reader.take().kind == Kind::String) {
    parse_generic_container(reader, take_members);
  } else {
    if (reader.at(Kind::Symbol)) reader.take();
    if (reader.accept("attributes")) reader.skip_group();
    take_members();
  }
  parse_location(reader);
}

void parse_member(Reader& reader, Module& module) {
  const std::string_view name = short_name(reader);
  if (name == "module") {
    parse_module(reader, module);
  } else if (name == "func") {
    module.functions.push_back(parse_function(reader));
  } else {
    skip_global(reader);
  }
}

/// Aliases and resources are read where they are used.
bool skip_definition(Reader& reader) {
  if (reader.accept("{-#")) {
    while (!reader.at("#-}") && !reader.at(Kind::End)) reader.take();
    reader.expect("#-}");
    return true;
  }
  if (!reader.at(Kind::Attribute) && !reader.at(Kind::Type)) return false;
  reader.take();
  reader.expect("=");
  reader.accept("type");
  parse_attribute(reader);
  return true;
}

}  // namespace

Module parse(Bytes text) {
  Module module{std::move(text)};
  Reader reader(module.text.view);
  while (!reader.at(Kind::End)) {
    if (!skip_definition(reader)) parse_member(reader, module);
  }
  std::set<std::string_view> names;
  for (const Function& function : module.functions) {
    if (names.insert(function.name).second) continue;
    reader.fail(function.position, fmt::format("@{} is defined twice", abridged(function.name)));
  }
  return module;
}

}  // namespace tilefold::mlir
