#pragma once

// The grammar below operations: types, attributes, constants and locations.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/mlir/lexer.h"
#include "support/scalar.h"

namespace tilefold::mlir {

/// A lexer that can go to what the text defines elsewhere, and that bounds how far a text may nest
/// and expand.
class Reader : public Lexer {
 public:
  explicit Reader(std::string_view text);

  /// One level of modules, types or attributes, for as long as it lives.
  class Level {
   public:
    explicit Level(Reader& reader);
    ~Level() { --depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    int& depth_;
  };

  [[noreturn]] void fail_too_deep() const;
  /// Notes one more operation of the text.
  void count_operation();

  /// Takes an alias, and gives a bookmark of what it stands for.
  Lexer definition(Lexer& use);
  /// Notes that an alias has been read again, from `start` up to `end`.
  void charge(const Lexer& start, const Lexer& end, Position use);

  /// Takes an alias, and gives what `parse` makes of its definition.
  template <typename Result>
  Result expand(Result (*parse)(Reader&)) {
    const Level level(*this);
    Lexer& here = *this;
    const Position use = position();
    const Lexer start = definition(here);
    const Lexer after = std::exchange(here, start);
    Result result = parse(*this);
    charge(start, here, use);
    here = after;
    return result;
  }

  /// A blob of the `dialect_resources` section, and the tensors that it has been decoded to.
  struct Resource {
    Token hex;
    std::map<std::pair<DType, int>, Tensor> decoded;  ///< by storage and bits
  };
  /// Null if it is missing.
  Resource* resource(const std::string& name);

 private:
  struct Definitions {
    std::map<std::string_view, Lexer> aliases;
    std::map<std::string, Resource> resources;
  };
  /// They may come after their uses, so the first use looks through the whole text.
  Definitions& definitions();

  Lexer start_;
  std::optional<Definitions> definitions_;
  std::size_t expansion_left_;
  int depth_ = 0, operations_ = 0;
};

/// Whether the token is the name of an alias, and not of a dialect's attribute or type.
bool at_alias(const Lexer& lexer);

/// A number, `true` or `false`, whose value depends on a type that comes later.
struct Literal {
  Token token;
  bool is_negative = false;
};
Literal parse_literal(Lexer& lexer);
/// Whether it has a point or an exponent.
bool is_fraction(const Literal& literal);
/// `type` must have a storage.
Scalar to_scalar(const Lexer& lexer, const Literal& literal, const ElementType& type);
std::int64_t parse_integer(Lexer& lexer);
/// The integer of `bits` bits that `word` ends in.
Scalar from_low_bits(DType storage, int bits, std::uint64_t word);

/// The type that a word such as `f32` or `ui8` names. Any other word is a type without storage.
ElementType element_type(std::string_view word);
bool at_type(const Lexer& lexer);
Type parse_type(Reader& reader);
/// One type, or any number of them in parentheses.
std::vector<Type> parse_types(Reader& reader);

bool at_constant(const Lexer& lexer);
Constant parse_constant(Reader& reader);

/// A function's type is a List of two: the List of its inputs and that of its results.
Attribute parse_attribute(Reader& reader);
Attribute function_type(const std::vector<Type>& inputs, const std::vector<Type>& results);
/// Adds the entries of `{...}` or `<{...}>`.
void parse_dictionary(Reader& reader, Dictionary& into);
void require_distinct_names(const Lexer& lexer, const Dictionary& dictionary);

/// Takes a `loc(...)` if there is one, and gives the name in it, if any.
std::string parse_location(Reader& reader);

}  // namespace tilefold::mlir
