#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tilefold {

/// An unknown integer that is never negative.
struct Symbol {
  enum class Kind : std::uint8_t {
    Dim,   ///< a size, known when a call starts
    Axis,  ///< the position along one axis of a loop nest
    Node,  ///< a value that the nest computes, such as a gathered index
  };
  Kind kind = Kind::Dim;
  int id = 0;

  static constexpr std::int64_t kNoBound = INT64_MAX;
  /// What the facts say of its value. Within a lowered program, each symbol has one set of bounds.
  std::int64_t least = 0, most = kNoBound;

  static Symbol dim(int id) { return {Kind::Dim, id}; }
  static Symbol axis(int id) { return {Kind::Axis, id}; }
  static Symbol node(int id) { return {Kind::Node, id}; }

  auto operator<=>(const Symbol&) const = default;
};

struct Factor;
struct Term;

/// An integer expression for a size or an index. It is always in one canonical form, a polynomial
/// over factors, so expressions that differ only by algebra compare equal. Copies are cheap.
/// Overflow is an Error.
class Size {
 public:
  Size(std::int64_t constant = 0) : offset_(constant) {}  // NOLINT(google-explicit-constructor)
  Size(Symbol symbol);                                    // NOLINT(google-explicit-constructor)
  explicit Size(const Factor& factor);
  /// The sum of `offset` and `terms`, which may come in any order and repeat.
  Size(std::int64_t offset, std::vector<Term> terms);

  std::int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;
  std::optional<std::int64_t> constant() const;
  /// The factor or symbol that this is, if it is no more than that.
  const Factor* factor() const;
  std::optional<Symbol> symbol() const;

  std::uint64_t hash() const;
  /// How many factors it has in all, nested ones included.
  std::int64_t complexity() const;

  friend bool operator==(const Size& a, const Size& b);
  /// An arbitrary total order for use in containers. It says nothing about values.
  friend std::strong_ordering operator<=>(const Size& a, const Size& b);

 private:
  struct Terms;
  std::int64_t offset_ = 0;
  std::shared_ptr<const Terms> terms_;
};

/// A symbol, or an operation that polynomials cannot express.
struct Factor {
  /// An ExactDiv is a FloorDiv that leaves no remainder. See exact.h.
  enum class Op : std::uint8_t { Symbol, FloorDiv, ExactDiv, Min, Max, Broadcast };
  Op op = Op::Symbol;
  Symbol symbol;
  Size left, right;

  auto operator<=>(const Factor&) const = default;
};

struct Term {
  std::vector<Factor> factors;  ///< sorted; never empty
  std::int64_t coefficient = 1;

  auto operator<=>(const Term&) const = default;
};

using Shape = std::vector<Size>;

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator-(const Size& a);
Size operator*(const Size& a, const Size& b);
/// Division by 0 gives 0, except that a divisor cancels where it can: `a*b / b` is always `a`.
Size floor_div(const Size& a, const Size& b);
Size ceil_div(const Size& a, const Size& b);
Size floor_mod(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
/// For sizes that are equal or of which one is 1: the other one.
Size broadcast(const Size& a, const Size& b);
/// Any operation but Symbol, with the value that `evaluate` gives it.
Size apply(Factor::Op op, const Size& a, const Size& b);
Size product(std::span<const Size> sizes);

/// The polynomial `q` with `q * b == a`, if there is one.
std::optional<Size> exact_quotient(const Size& a, const Size& b);

/// Whether `size` is at least 0 for all values of its symbols. False means "not proved".
bool is_nonnegative(const Size& size);
bool is_at_most(const Size& a, const Size& b);

/// Whether `whole` is `part`, or `part` broadcast with other sizes.
bool is_part_of(const Size& part, const Size& whole);

/// Replaces each factor for which `replacement` gives something, innermost first.
Size rewrite(const Size& size,
             const std::function<std::optional<Size>(const Factor&)>& replacement);
Size substitute(const Size& size, const std::function<Size(Symbol)>& replacement);
Size substitute(const Size& size, Symbol symbol, const Size& replacement);

/// Whether `test` holds for a factor at any depth.
bool any_factor(const Size& size, const std::function<bool(const Factor&)>& test);
bool mentions(const Size& size, const Factor& factor);
/// The symbols of `size`, sorted, once each.
std::vector<Symbol> symbols(const Size& size);
bool uses(const Size& size, Symbol symbol);
bool uses(const Size& size, Symbol::Kind kind);
/// How much `size` grows when `symbol` grows by one, if it is linear in `symbol`.
std::optional<Size> coefficient(const Size& size, Symbol symbol);

std::int64_t evaluate(const Size& size, const std::function<std::int64_t(Symbol)>& value);
/// For a size of Dim symbols only, whose values are `dims[id]`.
std::int64_t evaluate(const Size& size, std::span<const std::int64_t> dims);
std::vector<std::int64_t> evaluate(const Shape& shape, std::span<const std::int64_t> dims);

/// Dim symbols print as `dim_names[id]`, or as s0, s1 and so on; axes as i0; nodes as %0.
std::string to_string(const Size& size, std::span<const std::string> dim_names = {});
std::string to_string(const Shape& shape, std::span<const std::string> dim_names = {});

}  // namespace tilefold
