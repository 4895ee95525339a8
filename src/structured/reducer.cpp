#include "structured/reducer.h"

#include <limits>

#include "structured/custom_reducer.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::structured {
namespace {

using Kind = Reducer::Kind;

bool ignores_nan(const Reducer& reducer, DType type) {
  return reducer.nan == NanMode::Ignore && is_float(type);
}

bool may_be_nan(const Reducer& reducer, DType type) {
  return reducer.nan != NanMode::Absent && is_float(type);
}

Expr is_number(Expr x) { return apply(ScalarOp::Equal, x, x); }

/// Whether `x` is strictly better than `best`. The negated comparison also holds where either is
/// NaN, and one more comparison leaves the case in which NaN is the loser's.
Expr beats(const Reducer& reducer, Expr x, Expr best) {
  const bool least = seeks_least(reducer);
  if (!may_be_nan(reducer, x.type())) return least ? x < best : best < x;
  const Expr no_better = least ? best <= x : x <= best;
  return (!no_better) & is_number(reducer.nan == NanMode::Propagate ? best : x);
}

/// Whether `x` is at least as good as `best`, where an ignored NaN never is.
Expr matches(const Reducer& reducer, Expr x, Expr best) {
  const bool least = seeks_least(reducer);
  if (ignores_nan(reducer, x.type())) return (!(least ? best < x : x < best)) & is_number(x);
  const Expr as_good = least ? x <= best : best <= x;
  return may_be_nan(reducer, x.type()) ? as_good | apply(ScalarOp::NotEqual, x, x) : as_good;
}

/// Whether state `b` wins against `a` if their values tie.
Expr wins_tie(const Reducer& reducer, std::span<const Expr> a, std::span<const Expr> b) {
  const Expr earlier = b[1] < a[1];
  if (reducer.ties == Ties::First) return earlier;
  const Expr later = a[1] < b[1];
  // Among ignored NaNs the first wins, so that nothing but NaN gives index 0.
  return ignores_nan(reducer, a[0].type()) ? select(is_number(a[0]), later, earlier) : later;
}

std::vector<Expr> choose(Expr take, std::span<const Expr> taken, std::span<const Expr> kept) {
  return {select(take, taken[0], kept[0]), select(take, taken[1], kept[1])};
}

ScalarOp combining_op(const Reducer& reducer, DType type) {
  if (reducer.kind == Kind::Sum) return ScalarOp::Add;
  if (reducer.kind == Kind::Product) return ScalarOp::Mul;
  if (ignores_nan(reducer, type)) {
    return seeks_least(reducer) ? ScalarOp::MinNumber : ScalarOp::MaxNumber;
  }
  if (reducer.nan == NanMode::Absent && is_float(type)) {
    return seeks_least(reducer) ? ScalarOp::MinFinite : ScalarOp::MaxFinite;
  }
  return seeks_least(reducer) ? ScalarOp::Min : ScalarOp::Max;
}

/// In every float format it comes just before the infinity.
double largest_finite(DType type) {
  return Scalar{type, Scalar::highest(type).bits - 1}.as_double();
}

Scalar identity_value(const Reducer& reducer, DType type) {
  if (reducer.kind == Kind::Sum || reducer.kind == Kind::SumApart) return Scalar::from_int(type, 0);
  if (reducer.kind == Kind::Product) return Scalar::from_int(type, 1);
  if (ignores_nan(reducer, type)) {
    return Scalar::from_double(type, std::numeric_limits<double>::quiet_NaN());
  }
  if (reducer.nan == NanMode::Absent && is_float(type)) {
    const double largest = largest_finite(reducer.widened_from.value_or(type));
    return Scalar::from_double(type, seeks_least(reducer) ? largest : -largest);
  }
  return seeks_least(reducer) ? Scalar::highest(type) : Scalar::lowest(type);
}

std::string_view name(const Reducer& reducer) {
  switch (reducer.kind) {
    case Kind::Sum: return "sum";
    case Kind::SumApart: return "sum_apart";
    case Kind::Product: return "product";
    case Kind::Min: return "min";
    case Kind::Max: return "max";
    case Kind::ArgMin: return "argmin";
    case Kind::ArgMax: return "argmax";
    case Kind::Custom: return reducer.custom->name;
  }
  throw InternalError("unknown reducer");
}

}  // namespace

bool seeks_least(const Reducer& reducer) {
  return reducer.kind == Kind::Min || reducer.kind == Kind::ArgMin;
}

bool has_index(const Reducer& reducer) {
  return reducer.kind == Kind::ArgMin || reducer.kind == Kind::ArgMax;
}

int state_parts(const Reducer& reducer) {
  if (reducer.custom) return length(reducer.custom->identity);
  return has_index(reducer) || reducer.kind == Kind::SumApart ? 2 : 1;
}

bool commutes(const Reducer& reducer) { return !reducer.custom || reducer.custom->is_commutative; }

bool rounds(const Reducer& reducer, DType value_type) {
  return is_float(value_type) && (reducer.kind == Kind::Sum || reducer.kind == Kind::SumApart ||
                                  reducer.kind == Kind::Product);
}

std::vector<Scalar> identity(const Reducer& reducer, std::span<const DType> types) {
  if (reducer.custom) return reducer.custom->identity;
  std::vector<Scalar> state = {identity_value(reducer, types[0])};
  if (state_parts(reducer) == 2) state.push_back(Scalar::from_int(types[1], 0));
  return state;
}

std::vector<Expr> combine(const Reducer& reducer, std::span<const Expr> a,
                          std::span<const Expr> b) {
  if (reducer.custom) {
    std::vector<Expr> both(a.begin(), a.end());
    both.insert(both.end(), b.begin(), b.end());
    return a[0].body().call(reducer.custom->combine, both);
  }
  if (reducer.kind == Kind::SumApart) {
    // A NaN ends up in one part or the other.
    const Expr grows = a[0] < b[0];
    return {select(grows, b[0], a[0]), a[1] + (select(grows, a[0], b[0]) + b[1])};
  }
  if (!has_index(reducer)) return {apply(combining_op(reducer, a[0].type()), a[0], b[0])};
  const Expr better = beats(reducer, b[0], a[0]);
  const Expr no_worse = !beats(reducer, a[0], b[0]);
  return choose(better | (no_worse & wins_tie(reducer, a, b)), b, a);
}

std::vector<Expr> accumulate(const Reducer& reducer, std::span<const Expr> state,
                             std::span<const Expr> next) {
  if (!has_index(reducer)) return combine(reducer, state, next);
  const Expr take = reducer.ties == Ties::First ? beats(reducer, next[0], state[0])
                                                : matches(reducer, next[0], state[0]);
  return choose(take, next, state);
}

std::string to_string(const Reducer& reducer) {
  std::string text(name(reducer));
  if (reducer.ties == Ties::Last) text += ".last";
  if (reducer.nan == NanMode::Ignore) text += ".ignore_nan";
  if (reducer.nan == NanMode::Absent) text += ".finite";
  if (reducer.widened_from) text += fmt::format("_{}", tilefold::name(*reducer.widened_from));
  return text;
}

}  // namespace tilefold::structured
