#include "formats/mlir/lexer.h"

#include <fmt/format.h>

#include <charconv>
#include <optional>

namespace tilefold::mlir {
namespace {

using Kind = Token::Kind;

constexpr std::size_t kLongestName = 100;
constexpr std::string_view kOpening = "([{<", kClosing = ")]}>";

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_hex_digit(char c) { return is_digit(c) || ('a' <= (c | ' ') && (c | ' ') <= 'f'); }
bool starts_word(char c) { return ('a' <= (c | ' ') && (c | ' ') <= 'z') || c == '_'; }
bool continues_word(char c) { return starts_word(c) || is_digit(c) || c == '$' || c == '.'; }
bool continues_name(char c) { return continues_word(c) || c == '-'; }

template <typename Predicate>
std::size_t skip(std::string_view text, std::size_t offset, Predicate belongs) {
  while (offset < text.size() && belongs(text[offset])) ++offset;
  return offset;
}

std::size_t number_length(std::string_view text) {
  if (text.starts_with("0x")) {
    if (const std::size_t end = skip(text, 2, is_hex_digit); end > 2) return end;
  }
  const auto has = [&](std::size_t at, char one, char other) {
    return at < text.size() && (text[at] == one || text[at] == other);
  };
  std::size_t end = skip(text, 0, is_digit);
  if (has(end, '.', '.')) end = skip(text, end + 1, is_digit);
  if (!has(end, 'e', 'E')) return end;
  const std::size_t exponent = end + (has(end + 1, '+', '-') ? 2 : 1);
  const std::size_t last = skip(text, exponent, is_digit);
  return last > exponent ? last : end;
}

std::optional<Kind> kind_of_sigil(char c) {
  switch (c) {
    case '%': return Kind::Value;
    case '#': return Kind::Attribute;
    case '!': return Kind::Type;
    case '@': return Kind::Symbol;
    case '^': return Kind::Label;
    default: return std::nullopt;
  }
}

std::optional<std::string> unescaped(std::string_view text) {
  constexpr std::string_view kLetters = "\"\\nt", kMeanings = "\"\\\n\t";
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      result += text[i];
    } else if (const std::size_t letter = kLetters.find(text[++i]); letter != kLetters.npos) {
      result += kMeanings[letter];
    } else {
      const std::string_view digits = text.substr(i++, 2);
      if (skip(digits, 0, is_hex_digit) != 2) return std::nullopt;
      unsigned char byte = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
      result += static_cast<char>(byte);
    }
  }
  return result;
}

}  // namespace

Lexer::Lexer(std::string_view text)
    : text_(text), line_start_(text.size() - without_byte_order_mark(text).size()) {
  scan(line_start_);
}

std::size_t Lexer::skip_blanks(std::size_t offset) {
  while (offset < text_.size()) {
    const char c = text_[offset];
    if (c == '\n') {
      ++token_.position.line;
      line_start_ = ++offset;
    } else if (c == ' ' || c == '\t' || c == '\r') {
      ++offset;
    } else if (c == '/' && text_.substr(offset).starts_with("//")) {
      offset = skip(text_, offset, [](char next) { return next != '\n' && next != '\r'; });
    } else {
      break;
    }
  }
  return offset;
}

// Weights are strings, so this leaves the walk over their bytes to memchr.
std::size_t Lexer::end_of_string(std::size_t quote) const {
  std::size_t end = quote;
  do end = text_.find('"', end + 1);
  while (end != text_.npos && (end - text_.find_last_not_of('\\', end - 1)) % 2 == 0);
  if (end == text_.npos || text_.substr(quote, end - quote).find('\n') != text_.npos) {
    fail(position(), "this string does not end on its line");
  }
  return end + 1;
}

void Lexer::scan(std::size_t offset) {
  offset = skip_blanks(offset);
  token_.position.offset = offset;
  token_.position.column = offset - line_start_ + 1;
  const std::string_view rest = text_.substr(offset);
  const auto found = [&](Kind kind, std::size_t length) {
    token_.kind = kind;
    token_.text = rest.substr(0, length);
  };
  if (rest.empty()) return found(Kind::End, 0);
  const char first = rest.front();
  if (is_digit(first)) return found(Kind::Number, number_length(rest));
  if (starts_word(first)) return found(Kind::Word, skip(rest, 0, continues_word));
  if (first == '"') return found(Kind::String, end_of_string(offset) - offset);
  if (rest.starts_with("@\"")) return found(Kind::Symbol, end_of_string(offset + 1) - offset);
  if (rest.starts_with("{-#") || rest.starts_with("#-}")) return found(Kind::Mark, 3);
  if (const std::optional<Kind> kind = kind_of_sigil(first)) {
    if (const std::size_t end = skip(rest, 1, continues_name); end > 1) return found(*kind, end);
  }
  if (first < '!' || first > '~') {
    fail(position(), fmt::format("unexpected byte 0x{:02X}; MLIR text is UTF-8, and ASCII outside "
                                 "strings and comments",
                                 static_cast<unsigned char>(first)));
  }
  found(Kind::Mark, rest.starts_with("->") ? 2 : 1);
}

bool Lexer::next_is(std::string_view text) const {
  Lexer ahead = *this;
  ahead.take();
  return ahead.at(text);
}

Token Lexer::take() {
  const Token taken = token_;
  take_prefix(taken.text.size());
  return taken;
}

void Lexer::take_prefix(std::size_t bytes) { scan(token_.position.offset + bytes); }

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

Token Lexer::expect(Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return take();
}

std::string Lexer::take_name() {
  if (!at(Kind::Word) && !at(Kind::String) && !at(Kind::Symbol)) fail_expecting("a name");
  const Token taken = take();
  const std::string_view text = taken.text.substr(taken.kind == Kind::Symbol ? 1 : 0);
  if (!text.starts_with('"')) return std::string(text);
  std::optional<std::string> name = unescaped(text.substr(1, text.size() - 2));
  if (!name) fail(taken.position, "this string has an unknown escape");
  return *std::move(name);
}

void Lexer::skip_group() {
  std::string awaited;
  do {
    const char mark = token_.text.size() == 1 ? token_.text.front() : ' ';
    if (const std::size_t kind = kOpening.find(mark); kind != kOpening.npos) {
      awaited += kClosing[kind];
    } else if (awaited.empty()) {
      fail_expecting("an opening bracket");
    } else if (mark == awaited.back()) {
      awaited.pop_back();
    } else if (at(Kind::End) || kClosing.find(mark) != kClosing.npos) {
      fail_expecting(fmt::format("`{}`", awaited.back()));
    }
    take();
  } while (!awaited.empty());
}

void Lexer::fail(Position position, std::string_view message) const {
  throw SourceError(text_, position, message);
}

void Lexer::fail_expecting(std::string_view what) const {
  if (at(Kind::End)) fail(position(), fmt::format("expected {}, but the file ends", what));
  fail(position(), fmt::format("expected {}, but found `{}`", what, abridged(token_.text)));
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string abridged(std::string_view name) {
  if (name.size() <= kLongestName) return std::string(name);
  return fmt::format("{}...", name.substr(0, kLongestName));
}

}  // namespace tilefold::mlir
