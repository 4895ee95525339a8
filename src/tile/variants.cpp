#include "tile/variants.h"

#include <algorithm>

namespace tilefold::tile {
namespace {

/// Adds the placement, and in front of it its split form for long reductions.
void add_choices(const Nest& nest, const Shape& guard, const Placement& placement,
                 const Size& length, std::vector<Choice>& choices) {
  const std::int64_t longest_unsplit = 2 * placement.chunk_elements;
  if (!fuse::nodes_of<structured::Reducer>(nest).empty() && !is_at_most(length, longest_unsplit)) {
    choices.push_back({guard, placement, true});
    if (is_at_most(longest_unsplit + 1, length)) return;
    choices.back().guard.push_back(fuse::volume(nest, fuse::reduced_axes(nest)) -
                                   (longest_unsplit + 1));
  }
  choices.push_back({guard, placement, false});
}

/// Whether a load in the sweep changes along `axis` and differs from call to call.
bool has_changing_operand(const Nest& nest, int axis, const std::vector<bool>& is_constant) {
  const std::vector<AxisSet> varies = fuse::dependence(nest);
  return std::ranges::any_of(fuse::sweep_loads(nest, varies), [&](NodeId id) {
    return varies[id][axis] && !is_constant[fuse::load_at(nest, id).access.buffer];
  });
}

/// A product with one row or one column uses each element of the other operand once, so packing
/// cannot pay. It keeps the usual chunks, and with them the usual rounding.
void add_vector_choices(const Nest& nest, const Placement& usual,
                        const std::vector<bool>& is_constant, const Target& target,
                        std::vector<Choice>& choices) {
  const AxisSet reduced = fuse::reduced_axes(nest);
  for (const auto& [single, other] :
       {std::pair(usual.row_axis, usual.lane_axis), std::pair(usual.lane_axis, usual.row_axis)}) {
    const Size& extent = nest.axes[single].extent;
    if (extent.constant() || !has_changing_operand(nest, other, is_constant)) continue;
    Placement across = place(nest, is_constant, target, {.no_lanes = ~AxisSet().set(other)});
    across.chunk_elements = usual.chunk_elements;
    // Each step is on a new page, so a tile that is cheap to load is made as wide as it can be.
    if (across.vectors == 4) across.vectors = 8;
    add_choices(nest, {1 - extent}, across, fuse::volume(nest, reduced), choices);
  }
}

}  // namespace

std::vector<Choice> choose_variants(const Nest& nest, const std::vector<bool>& is_constant,
                                    const Target& target) {
  const Placement usual = place(nest, is_constant, target);
  const AxisSet reduced = fuse::reduced_axes(nest);
  std::vector<Choice> choices;

  const int axis = usual.lane_axis;
  if (usual.kind == Placement::Kind::Outer) {
    add_vector_choices(nest, usual, is_constant, target, choices);
  } else if (axis >= 0 && !nest.axes[axis].extent.constant()) {
    PlacementRules rules{.short_axis = ShortAxis{axis, short_extent(usual)}};
    if (!reduced[axis] && order_matters(nest)) rules.no_lanes = reduced;
    const Placement other = place(nest, is_constant, target, rules);
    if (other.lane_axis != axis) {
      const Size most = reduced[axis] ? short_extent(usual) : 1;
      add_choices(nest, {short_extent(usual) - nest.axes[axis].extent}, other,
                  fuse::volume(nest, AxisSet(reduced).reset(axis)) * most, choices);
    }
  }
  add_choices(nest, {}, usual, fuse::volume(nest, reduced), choices);
  return choices;
}

}  // namespace tilefold::tile
