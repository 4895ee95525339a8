#include "formats/linalg/reducers.h"

#include "formats/linalg/scalars.h"
#include "structured/custom_reducer.h"
#include "support/error.h"

namespace tilefold::linalg {
namespace {

using structured::NanMode;
using structured::Reducer;
using Kind = Reducer::Kind;

Value extreme(Block& body, const Reducer& reducer, const Value& best, const Value& next) {
  using enum ScalarOp;
  if (reducer.nan == NanMode::Ignore) {
    return apply(body, seeks_least(reducer) ? MinNumber : MaxNumber, {best, next});
  }
  return apply(body, seeks_least(reducer) ? Min : Max, {best, next});
}

std::vector<Value> call(Block& body, const structured::Formula& combine,
                        const std::vector<Value>& state, const std::vector<Value>& next) {
  std::vector<Value> values;
  for (const structured::Node& node : combine.body) {
    if (const auto* argument = std::get_if<structured::Argument>(&node.op)) {
      const int at = argument->position;
      values.push_back(at < length(state) ? state[at] : next[at - length(state)]);
    } else if (const auto* constant = std::get_if<Scalar>(&node.op)) {
      values.push_back(body.constant(*constant));
    } else {
      values.push_back(print_op(body, node, values));
    }
  }
  return mapped(combine.results, [&](structured::NodeId id) { return values[id]; });
}

std::vector<Value> accumulate(Block& body, const Reducer& reducer, const std::vector<Value>& state,
                              const std::vector<Value>& next) {
  using enum ScalarOp;
  switch (reducer.kind) {
    case Kind::Sum: return {apply(body, Add, {state[0], next[0]})};
    case Kind::SumApart: {
      const Value largest = apply(body, Max, {state[0], next[0]});
      const Value others = apply(body, Add, {state[1], next[1]});
      return {largest, apply(body, Add, {others, apply(body, Min, {state[0], next[0]})})};
    }
    case Kind::Product: return {apply(body, Mul, {state[0], next[0]})};
    case Kind::Min:
    case Kind::Max: return {extreme(body, reducer, state[0], next[0])};
    case Kind::Custom: return call(body, reducer.custom->combine, state, next);
    case Kind::ArgMin:
    case Kind::ArgMax: break;
  }
  throw InternalError("an arg-reduction is accumulated without its index");
}

/// Whether an arg-reduction moves on to `next`.
Value wins(Block& body, const Reducer& reducer, const Value& next, const Value& best) {
  using enum ScalarOp;
  const bool wins_ties = reducer.ties == structured::Ties::Last;
  const auto ordered = seeks_least(reducer) ? std::vector{next, best} : std::vector{best, next};
  Value is_better = apply(body, wins_ties ? LessEqual : Less, ordered);
  if (!is_float(next.type) || reducer.nan != NanMode::Propagate) return is_better;
  Value wins_as_nan = is_nan(body, next);
  if (!wins_ties) wins_as_nan = apply(body, And, {wins_as_nan, compare(body, "ord", best, best)});
  return apply(body, Or, {is_better, wins_as_nan});
}

/// An element that equals the identity never beats it, so the index must already be there when the
/// first number comes. It therefore steps past leading NaNs, and back to 0 if all are NaN.
Value skip_leading_nan(Generic& sweep, const Value& index, const Value& next,
                       const Value& position) {
  using enum ScalarOp;
  Block& body = sweep.body();
  const Value is_leading =
      apply(body, And, {is_nan(body, next), compare(body, "eq", index, position)});
  const Value following = apply(body, Add, {position, body.constant(position.type, 1)});
  const Value is_last =
      compare(body, "eq", following, body.integer(sweep.reduced_count(), position.type));
  const Value wrapped = select(body, is_last, body.constant(position.type, 0), following);
  return select(body, is_leading, wrapped, index);
}

std::vector<TensorValue> reduce_to_index(Block& block, Generic& sweep, const Reducer& reducer,
                                         const Value& next, const Value& position) {
  const bool ignores_nan = reducer.nan == NanMode::Ignore && is_float(next.type);
  Reducer from_infinity = reducer;
  if (ignores_nan) from_infinity.nan = NanMode::Propagate;
  const std::vector<Scalar> start = identity(from_infinity, std::vector{next.type, position.type});
  Value index = sweep.add_output(filled(block, block.constant(start[1]), sweep.result_shape()));
  const Value best =
      sweep.add_output(filled(block, block.constant(start[0]), sweep.result_shape()));

  Block& body = sweep.body();
  const Value value = extreme(body, reducer, best, next);
  if (ignores_nan && reducer.ties == structured::Ties::First) {
    index = skip_leading_nan(sweep, index, next, position);
  }
  index = select(body, wins(body, reducer, next, best), position, index);
  const std::vector<TensorValue> results = sweep.finish({index, value});
  return {results[1], results[0]};
}

}  // namespace

bool selects_element(const Reducer& reducer) {
  return has_index(reducer) || reducer.kind == Kind::Min || reducer.kind == Kind::Max;
}

std::vector<TensorValue> reduce(Block& block, Generic& sweep, const Reducer& reducer,
                                const std::vector<Value>& next) {
  if (has_index(reducer)) return reduce_to_index(block, sweep, reducer, next[0], next[1]);
  const std::vector<DType> types = mapped(next, [](const Value& part) { return part.type; });
  const std::vector<Value> state = mapped(identity(reducer, types), [&](Scalar start) {
    return sweep.add_output(filled(block, block.constant(start), sweep.result_shape()));
  });
  return sweep.finish(accumulate(sweep.body(), reducer, state, next));
}

}  // namespace tilefold::linalg
