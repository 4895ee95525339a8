// Views, gathers and scatters.

#include "formats/traced/ops/table.h"
#include "graph/composites/borders.h"
#include "graph/composites/indexing.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::traced {
namespace {

using graph::Update;

Value reshape(Call& call) {
  if (!call.has("inferred")) return graph::reshape(call[0], call.sizes(1));
  return reshape_inferring(call[0], call.sizes(1), static_cast<int>(call.integer("inferred")));
}

Value expand_dims(Call& call) {
  return unsqueeze(call[0], {normalize_axis(call.graph, call.integer("axis"), call[0].rank() + 1)});
}

Value transpose(Call& call) {
  return graph::transpose(call[0], mapped(call.integers("axes"), [&](std::int64_t axis) {
                            return normalize_axis(call.graph, axis, call[0].rank());
                          }));
}

Value slice(Call& call) {
  return clamped_slice(call[0], call.axis(), call.size(1), call.size(2), call.integer("step"));
}

Value pad(Call& call) {
  const Shape amounts = call.sizes(2);
  const auto middle = amounts.begin() + length(amounts) / 2;
  return graph::pad(call[0], {amounts.begin(), middle}, {middle, amounts.end()}, call[1]);
}

Value put_points(Call& call) {
  const auto update = call.choice<Update>("update", {{"replace", Update::Replace},
                                                     {"add", Update::Add},
                                                     {"mul", Update::Mul},
                                                     {"min", Update::Min},
                                                     {"max", Update::Max}});
  return graph::put_points(call[0], call[1], call[2], update);
}

}  // namespace

Family movement_ops() {
  return {
      {"reshape", reshape},
      {"expand_dims", expand_dims},
      {"transpose", transpose},
      {"broadcast_to", [](Call& call) { return broadcast_to(call[0], call.sizes(1)); }},
      {"slice", slice},
      {"pad", pad},
      {"concat", [](Call& call) { return concat(call.operands, call.axis()); }},
      {"take", [](Call& call) { return take(call[0], call[1], call.axis()); }},
      {"take_along_axis",
       [](Call& call) { return take_along_axis(call[0], call[1], call.axis()); }},
      {"take_points", [](Call& call) { return take_points(call[0], call[1], 0); }},
      {"put_points", put_points},
  };
}

}  // namespace tilefold::traced
