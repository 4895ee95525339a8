#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "formats/mlir/syntax.h"

namespace tilefold::mlir {

struct Token {
  enum class Kind : std::uint8_t {
    End,
    Word,
    Number,  ///< without a sign
    String,
    Value,      ///< %x
    Attribute,  ///< #x
    Type,       ///< !x
    Symbol,     ///< @x
    Label,      ///< ^x
    Mark,       ///< one character, `->`, `{-#` or `#-}`
  };
  Kind kind = Kind::End;
  std::string_view text;
  Position position;
};

/// A place in the text, with the token that starts there. A copy is a bookmark.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& token() const { return token_; }
  Position position() const { return token_.position; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  /// Whether the token after this one is `text`.
  bool next_is(std::string_view text) const;

  Token take();
  /// Takes only the start of the token, as the parts of `4x8xf32` need.
  void take_prefix(std::size_t bytes);
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Token expect(Token::Kind kind, std::string_view what);
  /// Takes a word, a string or a symbol, and gives the text that it stands for.
  std::string take_name();
  /// Takes an opening bracket of any kind, and everything up to its partner.
  void skip_group();

  /// Takes items with commas between them, and then `close`.
  template <typename TakeItem>
  void list(std::string_view close, TakeItem&& take_item) {
    if (accept(close)) return;
    do take_item();
    while (accept(","));
    expect(close);
  }

  [[noreturn]] void fail(Position position, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  void scan(std::size_t offset);
  std::size_t skip_blanks(std::size_t offset);
  std::size_t end_of_string(std::size_t quote) const;

  std::string_view text_;
  std::size_t line_start_ = 0;
  Token token_;
};

std::string_view without_byte_order_mark(std::string_view text);

/// The start of a name from the file, which is short enough for a message.
std::string abridged(std::string_view name);

}  // namespace tilefold::mlir
