// Sizes as values. They follow Python's integers, and a comparison gives 0 or 1.

#include "formats/traced/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"

namespace tilefold::traced {
namespace {

using Arithmetic = Size (*)(const Size&, const Size&);

Size is_less(const Size& a, const Size& b) { return min(max(b - a, 0), 1); }

Value arithmetic(Call& call) {
  const auto apply = call.choice<Arithmetic>(
      "op",
      {{"add", [](const Size& a, const Size& b) { return a + b; }},
       {"sub", [](const Size& a, const Size& b) { return a - b; }},
       {"mul", [](const Size& a, const Size& b) { return a * b; }},
       {"floor_div", floor_div},
       {"min", [](const Size& a, const Size& b) { return min(a, b); }},
       {"max", [](const Size& a, const Size& b) { return max(a, b); }},
       {"less", is_less},
       {"equal", [](const Size& a, const Size& b) { return 1 - is_less(a, b) - is_less(b, a); }}});
  if (call.text("op") == "floor_div") {
    const Size divisor = call.size(1);
    graph::require_at_most(call.graph, 1, max(divisor, -divisor), "a size cannot be divided by 0");
  }
  return size_value(call.graph, apply(call.size(0), call.size(1)));
}

Value broadcast_sizes(Call& call) {
  return size_value(call.graph, broadcast_shapes(call.graph, {call.size(0)}, {call.size(1)})[0]);
}

Values require(Call& call) {
  const auto relation = call.choice<Relation>(
      "relation", {{"equal", Relation::Equal}, {"at_most", Relation::AtMost}});
  call.graph.facts().require(relation, call.size(0), call.size(1),
                             call.graph.rule(call.text("rule")));
  return {};
}

}  // namespace

Family size_ops() {
  return {
      {"size", [](Call& call) { return size_value(call.graph, call[0].size(call.axis())); }},
      {"arithmetic", arithmetic},
      {"broadcast_sizes", broadcast_sizes},
      {"require", require},
      {"iota", [](Call& call) { return iota(call.graph, call.size(0)); }},
  };
}

}  // namespace tilefold::traced
