#include "formats/mlir/reader.h"

#include <fmt/core.h>

#include "support/limits.h"

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

// The text that aliases may stand for in all: this many times the file, and some more.
constexpr std::size_t kExpansionFactor = 8, kFreeExpansion = 1 << 20;

/// Takes `builtin: {name: "0x...", ...}`, where the blobs of constants are.
void take_blobs(Lexer& lexer, std::map<std::string, Reader::Resource>& resources) {
  lexer.expect("builtin");
  lexer.expect(":");
  lexer.expect("{");
  lexer.list("}", [&] {
    const Position position = lexer.position();
    const std::string name = lexer.take_name();
    lexer.expect(":");
    if (!resources.insert({name, {lexer.expect(Kind::String, "a string of hex digits")}}).second) {
      lexer.fail(position, fmt::format("resource `{}` is defined twice", abridged(name)));
    }
  });
}

/// Goes to the first thing that a location is made of: a string, an alias or `unknown`.
void enter_location(Lexer& lexer) {
  while (lexer.accept("loc") || lexer.accept("callsite") || lexer.accept("fused") ||
         lexer.accept("(") || lexer.accept("[")) {
    if (lexer.at("<")) lexer.skip_group();
  }
}

}  // namespace

Reader::Reader(std::string_view text)
    : Lexer(text), start_(text), expansion_left_(kExpansionFactor * text.size() + kFreeExpansion) {}

Reader::Level::Level(Reader& reader) : depth_(reader.depth_) {
  if (depth_ == kMaxNesting) reader.fail_too_deep();
  ++depth_;
}

void Reader::fail_too_deep() const {
  fail(position(), fmt::format("this is nested deeper than the limit of {}", kMaxNesting));
}

void Reader::count_operation() {
  if (++operations_ <= kMaxNodes) return;
  fail(position(), fmt::format("there are more operations than the limit of {}", kMaxNodes));
}

Reader::Definitions& Reader::definitions() {
  if (definitions_) return *definitions_;
  Definitions found;
  bool in_metadata = false;
  for (Lexer lexer = start_; !lexer.at(Kind::End);) {
    if (in_metadata && lexer.at("builtin")) take_blobs(lexer, found.resources);
    const Token token = lexer.take();
    if (token.text == "{-#" || token.text == "#-}") in_metadata = token.text == "{-#";
    if ((token.kind != Kind::Attribute && token.kind != Kind::Type) || !lexer.accept("=")) continue;
    lexer.accept("type");  // as in `!t = type tensor<f32>`, before MLIR 15
    if (!found.aliases.emplace(token.text, lexer).second) {
      fail(token.position, fmt::format("alias `{}` is defined twice", abridged(token.text)));
    }
  }
  return definitions_.emplace(std::move(found));
}

Lexer Reader::definition(Lexer& use) {
  const Token alias = use.take();
  const auto found = definitions().aliases.find(alias.text);
  if (found == definitions().aliases.end()) {
    fail(alias.position, fmt::format("alias `{}` is not defined", abridged(alias.text)));
  }
  return found->second;
}

void Reader::charge(const Lexer& start, const Lexer& end, Position use) {
  const std::size_t bytes =
      end.position().offset + end.token().text.size() - start.position().offset;
  if (bytes > expansion_left_) {
    fail(use, fmt::format("the aliases expand to more than the limit of {} times the file",
                          kExpansionFactor));
  }
  expansion_left_ -= bytes;
}

Reader::Resource* Reader::resource(const std::string& name) {
  const auto found = definitions().resources.find(name);
  return found == definitions().resources.end() ? nullptr : &found->second;
}

bool at_alias(const Lexer& lexer) {
  return (lexer.at(Kind::Attribute) || lexer.at(Kind::Type)) &&
         lexer.token().text.find('.') == std::string_view::npos && !lexer.next_is("<");
}

// Call stacks make locations of any depth, so only the way to the first name is followed.
std::string parse_location(Reader& reader) {
  if (!reader.at("loc")) return "";
  const Position use = reader.position();
  Lexer start = reader;
  reader.take();
  reader.skip_group();
  for (int hop = 0; hop < kMaxNesting; ++hop) {
    Lexer lexer = start;
    enter_location(lexer);
    if (!at_alias(lexer)) {
      const std::string text = lexer.at(Kind::String) ? lexer.take_name() : "";
      reader.charge(start, lexer, use);
      return lexer.at(":") ? "" : text;  // a file's name has a line after it
    }
    const Lexer next = reader.definition(lexer);
    reader.charge(std::exchange(start, next), lexer, use);
  }
  return "";
}

}  // namespace tilefold::mlir
