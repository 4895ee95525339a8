#include "tile/builder.h"

#include <algorithm>

#include "support/containers.h"
#include "tile/legalize.h"

namespace tilefold::tile {
namespace {

constexpr std::int64_t kMostUnrolledTrips = 3;

void remove_dead(Region& region, std::vector<bool>& live) {
  for (const ValueId value : region.yields) live[value] = true;
  std::vector<Instruction> kept;
  for (auto it = region.instructions.rbegin(); it != region.instructions.rend(); ++it) {
    const bool is_used =
        std::ranges::any_of(it->results, [&](ValueId value) { return live[value]; });
    if (it->regions.empty() && !it->results.empty() && !is_used) continue;
    for (Region& inner : it->regions) remove_dead(inner, live);
    for (const ValueId value : it->operands) live[value] = true;
    kept.push_back(std::move(*it));
  }
  std::ranges::reverse(kept);
  region.instructions = std::move(kept);
}

}  // namespace

Builder::Builder(int vector_lanes) : function_{.vector_lanes = vector_lanes}, scopes_(1) {}

Function Builder::finish(std::vector<DType> buffers) && {
  function_.buffers = std::move(buffers);
  function_.body = std::move(scopes_.front().region);
  std::vector<bool> live(function_.types.size());
  remove_dead(function_.body, live);
  return std::move(function_);
}

std::optional<std::int64_t> Builder::known_integer(ValueId value) const {
  const std::optional<Scalar>& known = constants_[value];
  return known && !is_float(known->type) ? std::optional(known->as_int()) : std::nullopt;
}

ValueId Builder::define(Type type, int depth) {
  depths_.push_back(depth);
  constants_.emplace_back();
  return append(function_.types, type);
}

std::size_t Builder::KeyHash::operator()(const Key& key) const {
  std::uint64_t seed = hash_combine(key.detail, hash_combine(key.op, key.type.lanes));
  for (const ValueId operand : key.operands) seed = hash_combine(seed, operand);
  return seed;
}

ValueId Builder::add_pure(Op op, std::uint64_t detail, Type type, Values operands) {
  Key key{op.index(), detail, type};
  int depth = 0;
  for (int k = 0; k < length(operands); ++k) {
    key.operands.at(k) = operands[k];
    depth = std::max(depth, depths_[operands[k]]);
  }
  // What only one arm of a branch needs stays in it, unless it can leave a loop.
  const int defined = depth;
  while (depth + 1 < length(scopes_) && scopes_[depth + 1].is_arm) ++depth;
  for (int outer = defined; outer < depth; ++outer) {
    const auto found = scopes_[outer].shared.find(key);
    if (found != scopes_[outer].shared.end()) return found->second;
  }
  Scope& scope = scopes_[depth];
  const auto [entry, is_new] = scope.shared.try_emplace(key);
  if (is_new) {
    entry->second = define(type, depth);
    if (const auto* value = std::get_if<Scalar>(&op)) constants_[entry->second] = *value;
    scope.region.instructions.push_back({op, std::move(operands), {entry->second}});
  }
  return entry->second;
}

ValueId Builder::constant(Scalar value) { return add_pure(value, value.bits, {value.type}, {}); }

ValueId Builder::parameter(Parameter::Kind kind, int position) {
  return add_pure(Parameter{kind, position}, 4 * position + static_cast<int>(kind), {}, {});
}

ValueId Builder::distance(int from_buffer, int to_buffer) {
  return add_pure(Distance{from_buffer, to_buffer}, (std::int64_t{from_buffer} << 32U) + to_buffer,
                  {}, {});
}

ValueId Builder::iota(Type type) {
  if (type.rows * type.lanes == 1) return constant(Scalar::from_int(type.element, 0));
  return add_pure(Iota{}, 0, type, {});
}

ValueId Builder::expand(ValueId value, int rows, int lanes) {
  const Type result{type(value).element, rows, lanes};
  if (result == type(value)) return value;
  if (const std::optional<Scalar> known = constants_[value])
    return add_pure(*known, known->bits, result, {});
  return add_pure(Expand{}, 0, result, {value});
}

std::optional<ValueId> Builder::simplify_integers(ScalarOp op, const Values& operands) const {
  if (op == ScalarOp::Select) {
    const std::optional<std::int64_t> condition = known_integer(operands[0]);
    return condition ? std::optional(operands[*condition != 0 ? 1 : 2]) : std::nullopt;
  }
  if (op != ScalarOp::Add && op != ScalarOp::Mul) return std::nullopt;
  const std::int64_t neutral = op == ScalarOp::Add ? 0 : 1;
  if (known_integer(operands[0]) == neutral) return operands[1];
  if (known_integer(operands[1]) == neutral) return operands[0];
  return std::nullopt;
}

ValueId Builder::add_elementwise(ScalarOp op, DType result, Values operands) {
  Type shape{result};
  std::vector<Scalar> known;
  for (const ValueId operand : operands) {
    shape.rows = std::max(shape.rows, type(operand).rows);
    shape.lanes = std::max(shape.lanes, type(operand).lanes);
    if (const std::optional<Scalar>& value = constants_[operand]) known.push_back(*value);
  }
  if (const std::optional<ValueId> same = simplify_integers(op, operands)) {
    return expand(*same, shape.rows, shape.lanes);
  }
  if (const auto formula = legalize(op, type(operands.back()).element, result)) {
    return call(*formula, operands).front();
  }
  if (known.size() == operands.size()) {
    return expand(constant(evaluate(op, result, known)), shape.rows, shape.lanes);
  }
  for (ValueId& operand : operands) operand = expand(operand, shape.rows, shape.lanes);
  return add_pure(op, static_cast<int>(op), shape, std::move(operands));
}

ValueId Builder::apply(ScalarOp op, Values operands) {
  const DType result = is_comparison(op) ? DType::Bool : type(operands.back()).element;
  return add_elementwise(op, result, std::move(operands));
}

ValueId Builder::convert(ScalarOp op, ValueId value, DType to) {
  if (type(value).element == to) return value;
  return add_elementwise(op == ScalarOp::Narrow ? ScalarOp::Cast : op, to, {value});
}

Values Builder::call(const structured::Formula& formula, const Values& arguments) {
  Values values;
  for (const structured::Node& node : formula.body) {
    if (const auto* op = std::get_if<ScalarOp>(&node.op)) {
      Values operands = mapped(node.operands, [&](structured::NodeId id) { return values[id]; });
      values.push_back(is_conversion(*op) ? convert(*op, operands.front(), node.type)
                                          : apply(*op, std::move(operands)));
    } else if (const auto* argument = std::get_if<structured::Argument>(&node.op)) {
      values.push_back(arguments[argument->position]);
    } else {
      values.push_back(constant(std::get<Scalar>(node.op)));
    }
  }
  return mapped(formula.results, [&](structured::NodeId id) { return values[id]; });
}

ValueId Builder::read(Op op, Type result, Values operands) {
  return add_with_regions(op, std::move(operands), {result}, {}).front();
}

Values Builder::read_transposed(int buffer, Type each, int steps, Values operands) {
  return add_with_regions(LoadTransposed{buffer}, std::move(operands), std::vector(steps, each),
                          {});
}

void Builder::write(Op op, Values operands) { add_with_regions(op, std::move(operands), {}, {}); }

Region Builder::build_region(const std::vector<Type>& parameters,
                             const std::function<Values(const Values&)>& body) {
  scopes_.emplace_back();
  const Values arguments =
      mapped(parameters, [&](Type type) { return define(type, length(scopes_) - 1); });
  Values yields = body(arguments);
  Region region{arguments, std::move(scopes_.back().region.instructions), std::move(yields)};
  scopes_.pop_back();
  return region;
}

Values Builder::add_with_regions(Op op, Values operands, const std::vector<Type>& results,
                                 std::vector<Region> regions) {
  Values values = mapped(results, [&](Type type) { return define(type, length(scopes_) - 1); });
  scopes_.back().region.instructions.push_back(
      {op, std::move(operands), values, std::move(regions)});
  return values;
}

std::vector<Region> Builder::combining(const structured::Formula& combine, const Values& state) {
  std::vector<Type> two_states;
  for (int part = 0; part < 2 * length(state); ++part)
    two_states.push_back({type(state[part % length(state)]).element, 1, function_.vector_lanes});
  std::vector<Region> regions;
  regions.push_back(
      build_region(two_states, [&](const Values& parts) { return call(combine, parts); }));
  return regions;
}

Values Builder::fold(const structured::Formula& combine, const Values& state, int rows, int lanes) {
  if (state.empty() || (type(state.front()).rows == rows && type(state.front()).lanes == lanes))
    return state;
  const auto folded = [&](ValueId part) { return Type{type(part).element, rows, lanes}; };
  return add_with_regions(Fold{}, state, mapped(state, folded), combining(combine, state));
}

Values Builder::fold_warp(const structured::Formula& combine, const Values& state, ValueId spacing,
                          ValueId reach) {
  Values operands = state;
  operands.insert(operands.end(), {spacing, reach});
  return add_with_regions(FoldWarp{}, std::move(operands),
                          mapped(state, [&](ValueId part) { return type(part); }),
                          combining(combine, state));
}

Values Builder::loop(ValueId begin, ValueId end, std::int64_t step, Values initial,
                     const std::function<Values(ValueId, const Values&)>& body) {
  const std::optional<std::int64_t> first = known_integer(begin);
  const std::optional<std::int64_t> last = known_integer(end);
  if (first && last && *last - *first <= kMostUnrolledTrips * step) {
    for (std::int64_t index = *first; index < *last; index += step)
      initial = body(integer(index), initial);
    return initial;
  }
  return rolled_loop(begin, end, step, std::move(initial), body);
}

Values Builder::rolled_loop(ValueId begin, ValueId end, std::int64_t step, Values initial,
                            const std::function<Values(ValueId, const Values&)>& body) {
  const std::vector<Type> carried = mapped(initial, [&](ValueId value) { return type(value); });
  std::vector<Type> parameters = carried;
  parameters.insert(parameters.begin(), Type{});
  std::vector<Region> regions;
  regions.push_back(build_region(parameters, [&](const Values& arguments) {
    return body(arguments.front(), Values(arguments.begin() + 1, arguments.end()));
  }));
  initial.insert(initial.begin(), {begin, end});
  return add_with_regions(Loop{step}, std::move(initial), carried, std::move(regions));
}

void Builder::branch(ValueId condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  if (const std::optional<std::int64_t> known = known_integer(condition)) {
    (*known != 0 ? then : otherwise)();
    return;
  }
  std::vector<Region> regions;
  for (const auto* arm : {&then, &otherwise}) {
    regions.push_back(build_region({}, [&](const Values&) {
      scopes_.back().is_arm = true;
      (*arm)();
      return Values();
    }));
  }
  add_with_regions(If{}, {condition}, {}, std::move(regions));
}

}  // namespace tilefold::tile
