#include "tile/variants.h"

#include <algorithm>

#include "support/containers.h"
#include "tile/keys.h"
#include "tile/tiling.h"

namespace tilefold::tile {
namespace {

class Chooser {
 public:
  Chooser(const fuse::Stage& stage, const std::vector<bool>& is_constant, const Target& target)
      : stage_(stage),
        nest_(stage.nest),
        is_constant_(is_constant),
        target_(target),
        reduced_(fuse::reduced_axes(nest_)),
        usual_(placed({})) {}

  std::vector<Choice> run(Effort effort) && {
    if (stage_.is_merge) return {{.placement = usual_}};
    if (add_in_tiles()) return std::move(choices_);
    if (effort != Effort::Least && usual_.kind == Placement::Kind::Outer) {
      add_for_one(usual_.row_axis, usual_.lane_axis);
      if (effort == Effort::Full) add_for_one(usual_.lane_axis, usual_.row_axis);
    } else if (effort != Effort::Least && usual_.lane_axis >= 0) {
      add_for_short(usual_.lane_axis);
    }
    if (!add_for_short_keys()) add({}, usual_, fuse::volume(nest_, reduced_));
    return std::move(choices_);
  }

 private:
  Placement placed(PlacementRules rules) const {
    rules.no_lanes |= stage_.chunk_axes;
    return place(nest_, is_constant_, target_, rules);
  }

  /// Adds the placement, and in front of it its split form for long reductions.
  void add(const Shape& guard, const Placement& placement, const Size& length) {
    const std::int64_t longest_unsplit =
        (usual_.kind == Placement::Kind::Outer ? 1 : 2) * placement.chunk_elements;
    if (!stage_.is_streamed() && !fuse::nodes_of<structured::Reducer>(nest_).empty() &&
        !is_at_most(length, longest_unsplit)) {
      choices_.push_back({guard, for_long_rows(placement, nest_, target_), true});
      if (is_at_most(longest_unsplit + 1, length)) return;
      choices_.back().guard.push_back(fuse::volume(nest_, reduced_) - (longest_unsplit + 1));
    }
    constexpr int kWideKeyBytes = 4;
    const int key_bytes = stage_.is_streamed() || placement.tiling ? 0 : kWideKeyBytes;
    choices_.push_back({guard, placement, false, key_bytes});
  }

  /// The user's tiles serve for all sizes. Returns whether there are any.
  bool add_in_tiles() {
    const std::optional<Placement> tiled =
        place_in_tiles(stage_, [&](const PlacementRules& rules) { return placed(rules); }, target_);
    if (!tiled) return false;
    usual_ = *tiled;
    add({}, usual_, fuse::volume(nest_, reduced_));
    return true;
  }

  /// Whether a load in the sweep changes along `axis` and differs from call to call.
  bool has_changing_operand(int axis) const {
    const std::vector<AxisSet> varies = fuse::dependence(nest_);
    const std::vector<NodeId> weights = fuse::weight_loads(nest_, varies, is_constant_);
    return std::ranges::any_of(fuse::sweep_loads(nest_, varies), [&](NodeId id) {
      return varies[id][axis] && !contains(weights, id);
    });
  }

  /// A product with one row or one column uses each element of the other operand once, so packing
  /// cannot pay. It keeps the usual chunks, and with them the usual rounding.
  void add_for_one(int single, int other) {
    const Size extent =
        fuse::volume(nest_, fuse::axes_beside(nest_, single, other) & ~stage_.chunk_axes);
    if (extent.constant() || is_at_most(2, extent) || !has_changing_operand(other)) return;
    Placement across = placed({.no_lanes = ~AxisSet().set(other)});
    across.chunk_elements = usual_.chunk_elements;

    // A split with one chunk rounds as the whole does, so it serves for any length.
    const bool may_be_long = !is_at_most(fuse::volume(nest_, reduced_), across.chunk_elements);
    choices_.push_back({{1 - extent}, across, may_be_long && !stage_.is_streamed()});
  }

  void add_for_short(int axis) {
    const Size& extent = nest_.axes[axis].extent;
    std::vector<ShortAxis> steps;
    Placement longer = usual_;
    for (const std::int64_t most : short_extents(usual_)) {
      if (extent.constant() || is_at_most(most + 1, extent) || longer.lane_axis != axis) break;
      const Placement other = placed_for({axis, most});
      if (other.lane_axis == axis && other.rows == longer.rows) continue;
      steps.insert(steps.begin(), {axis, most});
      longer = other;
    }
    for (const ShortAxis& step : steps) {
      add({step.most - extent}, placed_for(step),
          fuse::volume(nest_, AxisSet(reduced_).reset(axis)) * (reduced_[axis] ? step.most : 1));
    }
  }

  Placement placed_for(ShortAxis short_axis) const {
    const bool keeps_order = !reduced_[short_axis.axis] && fuse::order_matters(nest_);
    return placed({keeps_order ? reduced_ : AxisSet(), short_axis});
  }

  /// The index of one of a few bytes is a byte too, so twice as many keys fit a vector. Returns
  /// whether there are always so few.
  bool add_for_short_keys() {
    constexpr int kKeyBytes = 2;
    const Size room = 256 - fuse::volume(nest_, reduced_);
    if (stage_.is_streamed() || !has_keys(nest_, kKeyBytes) || fuse::order_matters(nest_) ||
        is_at_most(room, -1))
      return false;
    const Placement placement = place(with_packed_keys(nest_, kKeyBytes), is_constant_, target_);
    choices_.push_back({is_nonnegative(room) ? Shape() : Shape{room}, placement, false, kKeyBytes});
    return is_nonnegative(room);
  }

  const fuse::Stage& stage_;
  const Nest& nest_;
  const std::vector<bool>& is_constant_;
  const Target& target_;
  AxisSet reduced_;
  Placement usual_;
  std::vector<Choice> choices_;
};

}  // namespace

std::vector<Choice> choose_variants(const fuse::Stage& stage, Effort effort,
                                    const std::vector<bool>& is_constant, const Target& target) {
  return Chooser(stage, is_constant, target).run(effort);
}

}  // namespace tilefold::tile
