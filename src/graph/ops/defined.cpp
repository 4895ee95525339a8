// A user's own structured op, which is one nest.

#include <algorithm>
#include <bitset>

#include "graph/building.h"
#include "graph/formulas.h"
#include "graph/lowering.h"
#include "structured/custom_reducer.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/overloaded.h"

namespace tilefold::graph {
namespace {

using Exprs = std::vector<Expr>;

/// An index that follows an empty loop is never used, so it may be anything.
void require_inside(Graph& graph, const Affine& index, const Shape& extents, const Size& size) {
  Size least = index.offset, most = index.offset, is_used = 1;
  for (int loop = 0; loop < length(extents); ++loop) {
    const Size& stride = index.strides[loop];
    if (stride == 0) continue;
    least = least + min(stride, 0) * (extents[loop] - 1);
    most = most + max(stride, 0) * (extents[loop] - 1);
    is_used = is_used * min(extents[loop], 1);
  }
  Facts& facts = graph.facts();
  const auto require = [&](const Size& low, const Size& high) {
    if (facts.knows(Relation::AtMost, low, high)) return;
    facts.require(Relation::AtMost, is_used * low, is_used * high,
                  graph.rule("an index must stay inside its axis"),
                  {{"the least index", least}, {"the greatest", most}, {"the axis's size", size}});
  };
  require(0, least);
  require(most + 1, size);
}

/// Without this no identity exists, and a tile of states would change its shape.
void require_uses_both_states(const Graph& graph, const structured::Formula& combine) {
  std::vector<std::bitset<2>> used;
  for (const structured::Node& node : combine.body) {
    std::bitset<2> states;
    if (const auto* argument = std::get_if<structured::Argument>(&node.op)) {
      states.set(argument->position / length(combine.results));
    }
    for (const structured::NodeId operand : node.operands) states |= used[operand];
    used.push_back(states);
  }
  for (int part = 0; part < length(combine.results); ++part) {
    if (used[combine.results[part]].all()) continue;
    graph.fail("part {} of what combine gives ignores one of the states, so it has no identity",
               part);
  }
}

Reducer custom_reducer(Graph& graph, const ReducerRecipe& recipe, const Exprs& state) {
  structured::CustomReducer custom{.name = recipe.name, .is_commutative = recipe.is_commutative};
  for (const Value part : recipe.identity({})) {
    custom.identity.push_back(Scalar::read(part.type(), constant_contents(part).data(), 0));
  }
  std::vector<DType> both;
  for (int k = 0; k < 2 * length(state); ++k) both.push_back(state[k % length(state)].type());
  FormulaBuilder builder(graph, length(both));
  const Exprs combined = builder.call(recipe.combine, builder.arguments(both));
  ensure(std::ranges::equal(state, combined, {}, &Expr::type, &Expr::type) &&
             std::ranges::equal(state, custom.identity, {}, &Expr::type, &Scalar::type),
         "a reducer's states differ in their types");
  if (!builder.captured().empty()) {
    graph.fail("combine may use only its two states and constants");
  }
  custom.combine = std::move(builder).finish(combined);
  require_uses_both_states(graph, custom.combine);
  return {.kind = Reducer::Kind::Custom,
          .custom = std::make_shared<const structured::CustomReducer>(std::move(custom))};
}

Exprs reduced(const Reducer& reducer, Exprs state, const Shape& extents) {
  return extents.empty() ? std::move(state) : state[0].body().reduce(reducer, state);
}

Expr reduce_built_in(Graph& graph, const Reducer& reducer, const Exprs& state,
                     const Shape& extents) {
  const DType type = state[0].type();
  if (reducer.kind == Reducer::Kind::Sum || reducer.kind == Reducer::Kind::Product) {
    require_numbers(constant(graph, Scalar{type}));
  }
  const Expr wide = structured::cast(state[0], compute_type(type));
  if (!has_index(reducer)) {
    return wide.body().convert(ScalarOp::Narrow, reduced(reducer, {wide}, extents)[0], type);
  }
  const Expr position = structured::cast(state[1], position_type(graph, reducer, extents));
  return structured::cast(reduced(reducer, {wide, position}, extents)[1], DType::Int64);
}

/// Adds to `operands` what the recipe's functions use from outside.
structured::Formula formula_of(Graph& graph, const OpRecipe& recipe, Values& operands) {
  std::vector<DType> types(recipe.positions.size(), DType::Int64);
  for (const Value operand : operands) types.push_back(operand.type());
  FormulaBuilder builder(graph, length(types));
  const Exprs element = builder.call(recipe.element, builder.arguments(types));
  const Exprs results = match(
      recipe.reducer, [&](std::monostate) { return Exprs(element); },
      [&](const Reducer& reducer) {
        return Exprs{reduce_built_in(graph, reducer, element, recipe.reduced)};
      },
      [&](const ReducerRecipe& own) {
        const Reducer reducer = custom_reducer(graph, own, element);
        return builder.call(own.finish, reduced(reducer, element, recipe.reduced));
      });
  operands.insert(operands.end(), builder.captured().begin(), builder.captured().end());
  return std::move(builder).finish(results);
}

Size at_point(const Affine& index, const Lowering& lowering) {
  Size value = lowering.simplify(index.offset);
  for (int loop = 0; loop < length(index.strides); ++loop) {
    value = value + lowering.simplify(index.strides[loop]) * Symbol::axis(loop);
  }
  return value;
}

}  // namespace

Values defined(Graph& graph, const OpRecipe& recipe) {
  if (length(recipe.reduced) > kMaxRank) {
    graph.fail("{} indices are reduced, and the limit is {}", recipe.reduced.size(), kMaxRank);
  }
  Shape extents = recipe.kept;
  extents.insert(extents.end(), recipe.reduced.begin(), recipe.reduced.end());
  require_nonnegative(graph, extents);
  for (int k = 0; k < length(recipe.operands); ++k) {
    for (int axis = 0; axis < recipe.operands[k].rank(); ++axis) {
      require_inside(graph, recipe.maps[k][axis], extents, recipe.operands[k].size(axis));
    }
  }

  Values operands = recipe.operands;
  Definition definition{recipe.reduced, recipe.positions, recipe.maps,
                        formula_of(graph, recipe, operands)};
  definition.maps.resize(operands.size());
  const op::Defined op{std::make_shared<const Definition>(std::move(definition))};
  Values results;
  for (const DType type : result_types(*op.definition)) {
    Node node = results.empty() ? Node{op, mapped(operands, [](Value each) { return each.id(); })}
                                : Node{op::Result{length(results)}, {results[0].id()}};
    node.type = type;
    node.shape = recipe.kept;
    results.push_back(graph.intern(std::move(node)));
  }
  return results;
}

std::vector<DType> result_types(const Definition& definition) {
  const auto& [body, results] = definition.formula;
  return mapped(results, [&nodes = body](structured::NodeId id) { return nodes[id].type; });
}

std::vector<Size> sizes(const Definition& definition) {
  std::vector<Size> all = definition.reduced;
  const auto include = [&](const Affine& index) {
    all.push_back(index.offset);
    all.insert(all.end(), index.strides.begin(), index.strides.end());
  };
  std::ranges::for_each(definition.positions, include);
  for (const IndexMap& map : definition.maps) std::ranges::for_each(map, include);
  return all;
}

BufferId lower(const op::Defined& op, const Node& node, Lowering& lowering) {
  const Definition& definition = *op.definition;
  NestBuilder nest(lowering, node, lowering.shape(node),
                   lowering.graph().facts().simplify(definition.reduced));
  const auto here = [&](const Affine& index) { return at_point(index, lowering); };
  Exprs arguments =
      mapped(definition.positions, [&](const Affine& at) { return nest.body().index(here(at)); });
  for (int k = 0; k < length(node.operands); ++k) {
    arguments.push_back(nest.load(node.operands[k], mapped(definition.maps[k], here)));
  }
  return nest.finish(nest.body().call(definition.formula, arguments));
}

}  // namespace tilefold::graph
