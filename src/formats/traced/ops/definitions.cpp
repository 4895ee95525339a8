// The ops and reducers that users define.

#include <cstdint>

#include "formats/traced/ops/table.h"
#include "graph/definition.h"
#include "support/containers.h"

namespace tilefold::traced {
namespace {

using graph::Reducer;
using enum Reducer::Kind;

/// The operands are the arrays and then sizes: the extents of the kept and the reduced loops, and
/// an offset and a stride for each loop for each position and each axis of each array. The bodies
/// are the element's, and for a reducer of the user's its identity, combine and finish.
Values defined(Call& call) {
  const auto body = [&](int k) -> graph::ScalarFunction {
    return [&call, k](const Values& arguments) { return call.body(k, arguments); };
  };
  graph::OpRecipe recipe{.element = body(0)};
  int next = 0;
  while (next < call.integer("arrays")) recipe.operands.push_back(call[next++]);
  const auto sizes = [&](std::int64_t count) {
    Shape shape;
    while (length(shape) < count) shape.push_back(call.size(next++));
    return shape;
  };
  recipe.kept = sizes(call.integer("kept"));
  recipe.reduced = sizes(call.integer("reduced"));
  const auto indices = [&](std::int64_t count) {
    graph::IndexMap map;
    while (length(map) < count) {
      map.push_back({call.size(next++), sizes(length(recipe.kept) + length(recipe.reduced))});
    }
    return map;
  };
  recipe.positions = indices(call.integer("positions"));
  for (const Value operand : recipe.operands) recipe.maps.push_back(indices(operand.rank()));

  if (call.has("custom")) {
    recipe.reducer = graph::ReducerRecipe{call.text("custom"), body(1), body(2), body(3),
                                          call.flag("commutative")};
  } else if (call.has("kind")) {
    recipe.reducer = Reducer{call.choice<Reducer::Kind>("kind", {{"sum", Sum},
                                                                 {"product", Product},
                                                                 {"min", Min},
                                                                 {"max", Max},
                                                                 {"argmin", ArgMin},
                                                                 {"argmax", ArgMax}})};
  }
  return graph::defined(call.graph, recipe);
}

}  // namespace

Family definition_ops() { return {{"defined", defined}}; }

}  // namespace tilefold::traced
