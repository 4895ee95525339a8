#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/scalar.h"

namespace tilefold::structured {

class Expr;
struct CustomReducer;

enum class NanMode : std::uint8_t {
  Propagate,
  Ignore,
  Absent,  ///< the user has promised finite values, so the largest of them is the identity
};
enum class Ties : std::uint8_t { First, Last };

/// A state with an identity and an associative way to combine two states. Each element enters as a
/// state of its own: the value, or for arg-reductions the value and its index. On bool, Min is
/// "all" and Max is "any".
struct Reducer {
  enum class Kind : std::uint8_t {
    Sum,
    /// A sum of floats that are not negative, in two parts: the largest term and all others, which
    /// would be lost beside it. An element enters with -0 for the others.
    SumApart,
    Product,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Custom,
  };
  Kind kind = Kind::Sum;
  NanMode nan = NanMode::Propagate;
  Ties ties = Ties::First;
  /// Where NaN is absent: the half type whose largest value stands in for that of the state's type.
  std::optional<DType> widened_from;
  std::shared_ptr<const CustomReducer> custom;

  bool operator==(const Reducer&) const = default;
};

bool seeks_least(const Reducer& reducer);
bool has_index(const Reducer& reducer);

/// How many parts the state has.
int state_parts(const Reducer& reducer);

/// Whether two states give the same result in either order. If not, elements must stay in theirs.
bool commutes(const Reducer& reducer);

/// Whether it is a float sum or product, whose state may as well be kept in float64.
bool rounds(const Reducer& reducer, DType value_type);

/// The identity, for a state whose parts have these types. For an arg-reduction its index is 0: it
/// can only win where every element ties with it, and then 0 is the answer.
std::vector<Scalar> identity(const Reducer& reducer, std::span<const DType> types);

/// Builds the combination of two states. Unless the reducer commutes, `a` is the earlier one.
std::vector<Expr> combine(const Reducer& reducer, std::span<const Expr> a, std::span<const Expr> b);

/// A cheaper `combine` for where `next` comes after all that `state` has seen. The identity
/// is no such `next`: its index would win a tie for the last, so an idle lane must keep its state.
std::vector<Expr> accumulate(const Reducer& reducer, std::span<const Expr> state,
                             std::span<const Expr> next);

std::string to_string(const Reducer& reducer);

}  // namespace tilefold::structured
