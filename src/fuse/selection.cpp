#include "fuse/selection.h"

#include <array>

#include "fuse/costs.h"
#include "routines/top_k.h"
#include "support/containers.h"

namespace tilefold::fuse {

std::optional<Stage> as_stage(const structured::Call& call,
                              const std::vector<structured::Buffer>& buffers) {
  const auto* top_k = std::get_if<TopK>(&call.routine);
  if (!top_k) return std::nullopt;
  const auto& [input, shape] = call.inputs.front();
  const Selection selection{top_k->largest, call.outputs[0].shape[top_k->axis], shape[top_k->axis]};
  if (product(std::span(shape).subspan(top_k->axis + 1)) != 1 ||
      is_at_most(selection.length, kLongestUnfusedSelection) ||
      is_at_most(routines::kMostKeptWithoutAllocating + 1, selection.k) || product(shape) == 0) {
    return std::nullopt;
  }

  Nest nest{.origins = {call.origin}};
  std::vector<structured::Dimension> dims;
  for (int axis = 0; axis <= top_k->axis; ++axis) {
    if (shape[axis] == 1) continue;
    dims.push_back(
        {shape[axis], Symbol::axis(append(nest.axes, {shape[axis], axis == top_k->axis}))});
  }
  const DType type = buffers[input].type;
  const std::vector<structured::Expr> best =
      nest.body.reduce({structured::Reducer::Kind::ArgMax},
                       std::array{cast(nest.body.load({input, dims}, type), compute_type(type)),
                                  nest.body.index(dims.back().index)});
  dims.back() = {selection.k, 0};
  nest.stores = {{{call.outputs[0].buffer, dims}, cast(best[0], type).id()},
                 {{call.outputs[1].buffer, dims}, best[1].id()}};
  return Stage{{std::move(nest)}, {}, selection};
}

}  // namespace tilefold::fuse
