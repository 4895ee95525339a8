// The generic form of an operation is the same for all. So, nearly, is the custom form of TOSA's:
// operands and attributes in any order, and then types. Only control flow has a form of its own.

#include "formats/mlir/operations.h"

#include <fmt/core.h>

#include "support/containers.h"
#include "support/limits.h"

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kLostArguments =
    "; MLIR 19 prints the arguments of a tosa.cond_if only with --mlir-print-op-generic";

/// The name that an operation has today.
std::string canonical(std::string name) {
  if (name == "return" || name == "std.return") return "func.return";
  if (name == "call" || name == "std.call") return "func.call";
  return name;
}

bool at_custom_name(const Lexer& lexer) {
  return lexer.at(Kind::Word) &&
         canonical(std::string(lexer.token().text)).find('.') != std::string::npos;
}

bool is_terminator(const Operation& op) {
  return op.name == "func.return" || op.name == "tosa.yield";
}

bool has_known_syntax(const Operation& op) {
  return op.name.starts_with("tosa.") || op.name.starts_with("func.");
}

/// `axis(1)`, `nan_mode<IGNORE>` or a word alone.
NamedAttribute parse_keyword(Reader& reader) {
  const Token word = reader.take();
  NamedAttribute keyword{.name = std::string(word.text), .position = word.position};
  if (reader.at("<")) {
    keyword.attribute = parse_attribute(reader);
  } else if (reader.accept("(")) {
    keyword.attribute = parse_attribute(reader);
    reader.expect(")");
  }
  return keyword;
}

}  // namespace

Argument parse_argument(Reader& reader) {
  const Token name = reader.expect(Kind::Value, "an argument such as `%x`");
  reader.expect(":");
  return {name, parse_type(reader)};
}

std::vector<OperationParser::Results> OperationParser::results() {
  std::vector<Results> groups;
  if (!reader_.at(Kind::Value)) return groups;
  reader_.list("=", [&] {
    Results& group = groups.emplace_back(Results{reader_.expect(Kind::Value, "a result's name")});
    if (reader_.accept(":")) group.count = parse_integer(reader_);
  });
  return groups;
}

void OperationParser::operand(Draft& draft) {
  const Token name = reader_.expect(Kind::Value, "an operand such as `%x`");
  const auto found = visible_.find(name.text);
  if (found == visible_.end()) {
    const bool may_be_lost = open_regions_ > 1 && name.text.starts_with("%arg");
    reader_.fail(name.position, fmt::format("{} is not defined here{}", abridged(name.text),
                                            may_be_lost ? kLostArguments : ""));
  }
  const auto [first, count] = found->second;
  int member = 0;
  if (reader_.at(Kind::Attribute)) {
    reader_.take_prefix(1);
    const std::int64_t index = parse_integer(reader_);
    if (index < 0 || index >= count) {
      reader_.fail(name.position, fmt::format("{} has no result {}", abridged(name.text), index));
    }
    member = static_cast<int>(index);
  }
  draft.operands.push_back(first + member);
  draft.uses.push_back(name.position);
}

/// `(%x, %y)`, or `(%a = %x, %b = %y)` with the names that a region has for them.
void OperationParser::operand_list(Draft& draft) {
  reader_.expect("(");
  reader_.list(")", [&] {
    if (reader_.at(Kind::Value) && reader_.next_is("=")) {
      draft.assigned.push_back(reader_.take());
      reader_.take();
    }
    operand(draft);
  });
}

/// `(inputs) -> results`
void OperationParser::signature(Draft& draft) {
  if (!reader_.at("(")) reader_.fail_expecting("the operands' types in parentheses");
  draft.operand_types = parse_types(reader_);
  reader_.expect("->");
  draft.result_types = parse_types(reader_);
}

void OperationParser::generic_form(Draft& draft) {
  operand_list(draft);
  if (reader_.at("<")) parse_dictionary(reader_, draft.attributes);
  if (reader_.accept("(")) reader_.list(")", [&] { draft.regions.push_back(region()); });
  if (reader_.at("{")) parse_dictionary(reader_, draft.attributes);
  reader_.expect(":");
  signature(draft);
}

/// Takes one of the things that stand between an operation's name and its types, if any is left.
bool OperationParser::custom_item(Draft& draft) {
  const Position position = reader_.position();
  if (reader_.at(Kind::Value)) {
    operand(draft);
  } else if (reader_.at("{") || reader_.at("<")) {
    parse_dictionary(reader_, draft.attributes);
  } else if (reader_.at(Kind::Symbol)) {
    const char* name = draft.name == "func.call" ? "callee" : "name";
    draft.attributes.push_back({name, {reader_.take_name()}, position});
  } else if (reader_.at("(") && draft.name == "func.call") {
    operand_list(draft);
  } else if (reader_.accept("(")) {  // as in `ml_program.global @seed(dense<0> : tensor<i64>)`
    draft.attributes.push_back({"value", parse_attribute(reader_), position});
    reader_.expect(")");
  } else if (reader_.at(Kind::Word) && !reader_.at("loc") && !at_constant(reader_)) {
    draft.attributes.push_back(parse_keyword(reader_));
  } else {
    return reader_.accept(",") || reader_.accept("=");
  }
  return true;
}

void OperationParser::custom_types(Draft& draft, bool has_results) {
  if (reader_.at("(")) return signature(draft);
  const Position position = reader_.position();
  std::vector<Type> types;
  do types.push_back(parse_type(reader_));
  while (reader_.accept(","));
  if (reader_.accept("to") || reader_.accept("->")) {
    draft.operand_types = std::move(types);
    draft.result_types = parse_types(reader_);
  } else if (has_results) {
    draft.result_types = std::move(types);
  } else if (!draft.operands.empty()) {
    draft.operand_types = std::move(types);
  } else {
    draft.attributes.push_back({"type", {types.front()}, position});
  }
}

void OperationParser::custom_form(Draft& draft, bool has_results) {
  if (draft.name == "tosa.cond_if" || draft.name == "tosa.while_loop") return control_flow(draft);
  while (custom_item(draft)) {
  }
  if (at_constant(reader_)) {  // its type is the operation's too
    const Position position = reader_.position();
    Constant constant = parse_constant(reader_);
    if (has_results) draft.result_types = {constant.type};
    draft.attributes.push_back({"value", {std::move(constant)}, position});
  } else if (!is_terminator(draft) || !draft.operands.empty()) {
    reader_.expect(":");
    custom_types(draft, has_results);
  }
}

/// `: tensor<i1> (inputs) -> results`, of which each part may be missing.
void OperationParser::condition_types(Draft& draft) {
  if (reader_.accept(":")) {
    std::vector<Type>& types = draft.operand_types.emplace();
    types.push_back(parse_type(reader_));
    if (reader_.at("(")) {
      for (Type& type : parse_types(reader_)) types.push_back(std::move(type));
    }
  } else if (draft.operands.size() > 1) {
    reader_.fail_expecting("`:`");
  }
  if (reader_.accept("->")) draft.result_types = parse_types(reader_);
}

void OperationParser::control_flow(Draft& draft) {
  const bool is_loop = draft.name == "tosa.while_loop";
  if (!is_loop) operand(draft);
  if (reader_.at("(")) operand_list(draft);
  if (is_loop) {
    reader_.expect(":");
    signature(draft);
  } else {
    condition_types(draft);
  }
  check_operands(draft);
  std::vector<Argument> arguments;
  const int first = length(draft.operands) - length(draft.assigned);
  for (int k = 0; k < length(draft.assigned); ++k) {
    arguments.push_back({draft.assigned[k], values_[draft.operands[first + k]].type});
  }
  draft.regions.push_back(region(arguments));
  if (is_loop) reader_.expect("do");
  const bool has_second = is_loop || reader_.accept("else");
  draft.regions.push_back(has_second ? region(arguments) : Region{.end = reader_.position()});
  if (reader_.accept("attributes") || reader_.at("{")) parse_dictionary(reader_, draft.attributes);
}

void OperationParser::check_operands(const Draft& draft) const {
  if (!draft.operand_types) return;
  const std::vector<Type>& stated = *draft.operand_types;
  if (stated.size() != draft.operands.size()) {
    reader_.fail(draft.position,
                 fmt::format("{} has {} operands, but types for {}", abridged(draft.name),
                             draft.operands.size(), stated.size()));
  }
  for (int k = 0; k < length(stated); ++k) {
    const Value& value = values_[draft.operands[k]];
    if (value.type == stated[k]) continue;
    reader_.fail(draft.uses[k], fmt::format("{} has type {}, but is used as {}", value.name,
                                            to_string(value.type), to_string(stated[k])));
  }
}

void OperationParser::define(const Token& name, ValueId first, std::int64_t count) {
  if (!visible_.insert({name.text, {first, count}}).second) {
    reader_.fail(name.position, fmt::format("{} is defined twice", abridged(name.text)));
  }
  definitions_.push_back(name.text);
}

/// Results may go without names, but not only some of them.
void OperationParser::define_results(Draft& draft, const std::vector<Results>& groups) {
  for (Type& type : draft.result_types) {
    draft.results.push_back(append(values_, {"", std::move(type), draft.position}));
  }
  const auto refuse = [&] {
    reader_.fail(draft.position,
                 fmt::format("{} has types for {} results, but names for another number",
                             abridged(draft.name), draft.results.size()));
  };
  int named = 0;
  for (const auto& [name, count] : groups) {
    if (count < 1 || count > length(draft.results) - named) refuse();
    define(name, draft.results[named], count);
    for (int k = 0; k < count; ++k) {
      values_[draft.results[named++]].name =
          count == 1 ? abridged(name.text) : fmt::format("{}#{}", abridged(name.text), k);
    }
  }
  if (named != 0 && named != length(draft.results)) refuse();
}

Operation OperationParser::operation() {
  const std::vector<Results> groups = results();
  const bool is_generic = reader_.at(Kind::String);
  if (!is_generic && !at_custom_name(reader_)) reader_.fail_expecting("an operation");
  reader_.count_operation();
  Draft draft;
  draft.position = reader_.position();
  draft.name = canonical(reader_.take_name());
  const bool is_readable = is_generic || has_known_syntax(draft) || at_constant(reader_);
  try {
    is_generic ? generic_form(draft) : custom_form(draft, !groups.empty());
    check_operands(draft);
    define_results(draft, groups);
  } catch (const SourceError&) {
    if (is_readable) throw;
    reader_.fail(draft.position, fmt::format("{} is no TOSA operation; lower it to TOSA first",
                                             abridged(draft.name)));
  }
  require_distinct_names(reader_, draft.attributes);
  draft.location = parse_location(reader_);
  return std::move(static_cast<Operation&>(draft));
}

/// `^bb0(%x: tensor<f32>):`
std::vector<Argument> OperationParser::label() {
  std::vector<Argument> arguments;
  reader_.take();
  if (reader_.accept("(")) {
    reader_.list(")", [&] {
      arguments.push_back(parse_argument(reader_));
      parse_location(reader_);
    });
  }
  reader_.expect(":");
  return arguments;
}

Region OperationParser::region(std::vector<Argument> arguments) {
  if (open_regions_++ > kMaxNesting) reader_.fail_too_deep();  // a function's body is not nested
  const std::size_t outer_definitions = definitions_.size();
  reader_.expect("{");
  if (reader_.at(Kind::Label)) arguments = label();
  Region region;
  for (auto& [name, type] : arguments) {
    const ValueId id = append(values_, {abridged(name.text), std::move(type), name.position});
    define(name, id, 1);
    region.arguments.push_back(id);
  }
  for (region.end = reader_.position(); !reader_.at("}"); region.end = reader_.position()) {
    if (reader_.at(Kind::Label)) break;
    Operation op = operation();
    if (is_terminator(op)) {
      region.results = std::move(op.operands);
      region.end = op.position;
      break;
    }
    region.operations.push_back(std::move(op));
  }
  if (reader_.at(Kind::Label)) {
    reader_.fail(reader_.position(), "a region with more than one block is unsupported");
  }
  reader_.expect("}");
  for (; definitions_.size() > outer_definitions; definitions_.pop_back()) {
    visible_.erase(definitions_.back());
  }
  --open_regions_;
  return region;
}

}  // namespace tilefold::mlir
