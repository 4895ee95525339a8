#include "tile/variants.h"

namespace tilefold::tile {
namespace {

/// Adds the placement, and in front of it its split form for long reductions.
void add_choices(const Nest& nest, const Shape& guard, const Placement& placement,
                 const Size& length, std::vector<Choice>& choices) {
  const std::int64_t longest_unsplit = 2 * chunk_elements(placement);
  if (!fuse::nodes_of<structured::Reducer>(nest).empty() && !is_at_most(length, longest_unsplit)) {
    choices.push_back({guard, placement, true});
    if (is_at_most(longest_unsplit + 1, length)) return;
    choices.back().guard.push_back(fuse::volume(nest, fuse::reduced_axes(nest)) -
                                   (longest_unsplit + 1));
  }
  choices.push_back({guard, placement, false});
}

}  // namespace

std::vector<Choice> choose_variants(const Nest& nest, const std::vector<bool>& is_constant,
                                    const Target& target) {
  const Placement usual = place(nest, is_constant, target);
  const AxisSet reduced = fuse::reduced_axes(nest);
  std::vector<Choice> choices;

  const int axis = usual.lane_axis;
  if (axis >= 0 && usual.kind != Placement::Kind::Outer && !nest.axes[axis].extent.constant()) {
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
