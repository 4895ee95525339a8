#include "tile/placement.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fuse/costs.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/memory.h"
#include "tile/ir.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using structured::Access;
using Kind = Placement::Kind;

// Costs are in vector instructions, of which a core does about this many in a cycle.
constexpr double kInstructionsPerCycle = 2;
constexpr double kFoldCostPerPart = 20;
constexpr double kRowsPerPacking = 128;
constexpr double kTransposedCostPerLane = 0.5;

constexpr std::int64_t kChunkAlong = 8192;
constexpr std::int64_t kChunkOuter = 4096;
// A chunk is whole rows of a window, so on average it is well short of its limit.
constexpr std::int64_t kChunkOuterWindows = 2 * kChunkOuter;
// Where each step of a row is on a line of its own, fewer steps fill the cache.
constexpr std::int64_t kChunkOuterStrided = 256;
constexpr std::int64_t kChunkAcross = 128;
constexpr int kLongestShortRow = 63;
// Narrower rows than this are one stream to the processor, however they are walked.
constexpr int kLeastBandLanes = 128;

class Placer {
 public:
  Placer(const Nest& nest, const std::vector<bool>& is_constant, const Target& target,
         const PlacementRules& rules)
      : nest_(nest),
        target_(target),
        rules_(rules),
        varies_(fuse::dependence(nest)),
        reduced_(fuse::reduced_axes(nest)),
        sweep_loads_(fuse::sweep_loads(nest, varies_)),
        weights_(fuse::weight_loads(nest, varies_, is_constant)) {
    for (const NodeId id : fuse::nodes_of<structured::Reducer>(nest))
      state_parts_ += length(nest.body[id].operands);
    for (const int axis : members(reduced_)) sweep_length_ *= extent(axis);
  }

  Placement best() const {
    std::optional<Placement> best;
    const auto consider = [&](const Placement& candidate) {
      if (rules_.lane_axis && rules_.lane_axis != candidate.lane_axis) return;
      if (!best || candidate.cycles_per_element <= best->cycles_per_element) best = candidate;
    };
    const AxisSet kept = fuse::kept_axes(nest_) & ~rules_.no_lanes;
    // Lanes along a reduced axis take its elements out of order.
    const AxisSet reduced = fuse::is_ordered(nest_) ? AxisSet() : reduced_ & ~rules_.no_lanes;
    for (const int axis : members(kept | reduced)) consider(on_one_axis(axis));
    if (fuse::is_contraction(nest_)) {
      std::optional<Placement> fallback = std::exchange(best, std::nullopt);
      for (const int lanes : members(kept)) {
        for (const int rows : members(kept)) {
          if (shares_operands(lanes, rows) && shares_operands(rows, lanes))
            consider(outer(lanes, rows));
        }
      }
      if (!best) best = fallback;
    }
    return best.value_or(Placement{});
  }

 private:
  double extent(int axis) const {
    if (rules_.short_axis && rules_.short_axis->axis == axis)
      return 0.5 * static_cast<double>(rules_.short_axis->most - 1);
    return std::max(1.0, fuse::estimate(nest_.axes[axis].extent));
  }

  bool in_sweep(NodeId id) const { return (varies_[id] & reduced_).any(); }

  /// How often something runs, for each element.
  double frequency(bool is_in_sweep) const { return is_in_sweep ? 1 : 1 / sweep_length_; }

  /// The share of a tile's lanes or rows that have work.
  double occupancy(int axis, int width) const {
    return extent(axis) / (std::ceil(extent(axis) / width) * width);
  }

  /// As many as the widest elements allow. A little work on 64 bits takes two registers instead.
  int vector_lanes(int axis) const {
    int widest = 1;
    int wide_work = 0;
    int other_work = 0;
    for (NodeId id = 0; id < nest_.body.size(); ++id) {
      const structured::Node& node = nest_.body[id];
      const bool is_reducer = std::holds_alternative<structured::Reducer>(node.op);
      if (!is_reducer && !(varies_[id][axis] && (reduced_.none() || in_sweep(id)))) continue;
      int bytes = size_of(compute_type(node.type));
      for (const NodeId operand : node.operands) {
        if (fuse::cost(node) > 0) bytes = std::max(bytes, size_of(nest_.body[operand].type));
      }
      widest = std::max(widest, bytes);
      (bytes == 8 ? wide_work : other_work) += std::max(1, fuse::cost(node));
    }
    for (const structured::Store& store : nest_.stores) {
      if (reduced_.none()) widest = std::max(widest, size_of(nest_.body[store.value].type));
    }
    return target_.vector_bytes / (widest == 8 && other_work > 2 * wide_work ? 4 : widest);
  }

  /// Only AVX-512 has registers for masks.
  double masked_store_cost() const { return target_.vector_bytes == 64 ? 2 : 12; }

  double access_cost(const Access& access, int axis, int lanes, bool is_store) const {
    const std::optional<Size> stride = stride_along(access, axis, varies_);
    if (stride && is_unit_or_zero(*stride))
      return is_store && extent(axis) < lanes ? masked_store_cost() : 1;
    const std::int64_t step = stride ? stride->constant().value_or(0) : 0;
    if (!is_store && step >= -1 && step != 0 && step <= kMostShuffledStride)
      return 2.0 * static_cast<double>(std::abs(step));
    for (const int step_axis : members(reduced_.any() ? reduced_ : fuse::kept_axes(nest_))) {
      if (step_axis != axis && extent(step_axis) >= kTransposedSteps / 2.0 &&
          is_transposable(access, axis, step_axis))
        return kTransposedCostPerLane * lanes;
    }
    return (is_store ? 3.0 : 2.0) * lanes;
  }

  /// Whether the node only changes an integer's signedness, which takes no instruction.
  bool keeps_bits(NodeId id) const {
    const auto source = operands_of(nest_.body, id, ScalarOp::Cast);
    if (source.empty()) return false;
    const DType from = nest_.body[source.front()].type, to = nest_.body[id].type;
    return is_integer(from) && is_integer(to) && size_of(from) == size_of(to);
  }

  /// The cost of a vector's work, leaving out the loads in the sweep.
  double cost_without_operands(int axis, int lanes, int row_axis = -1) const {
    double total = 0;
    for (NodeId id = 0; id < nest_.body.size(); ++id) {
      if (keeps_bits(id)) continue;
      const structured::Node& node = nest_.body[id];
      const bool is_reducer = std::holds_alternative<structured::Reducer>(node.op);
      const bool is_packed = row_axis >= 0 && !varies_[id][row_axis];
      total += is_reducer
                   ? std::max(length(node.operands) * length(node.operands), fuse::cost(node))
                   : fuse::cost(node) * frequency(in_sweep(id)) / (is_packed ? kRowsPerPacking : 1);
      const auto* load = std::get_if<structured::Load>(&node.op);
      if (load && !in_sweep(id))
        total += access_cost(load->access, axis, lanes, false) * frequency(false);
    }
    for (const structured::Store& store : nest_.stores) {
      total +=
          access_cost(store.access, axis, lanes, true) * frequency(happens_in_sweep(nest_, store));
    }
    return total;
  }

  /// How many vectors a sweep needs at each step but does not load, for each vector of lanes. A
  /// third of them can wait on the stack at no cost.
  int held_operands(int axis) const {
    std::vector<NodeId> held;
    for (NodeId id = 0; id < nest_.body.size(); ++id) {
      for (const NodeId operand : nest_.body[id].operands) {
        if (in_sweep(id) && !in_sweep(operand) && varies_[operand][axis]) intern(held, operand);
      }
    }
    return length(held);
  }

  bool walks_long_columns(int lane_axis) const {
    if (state_parts_ == 0 || reduced_.none()) return false;
    const int down = members(reduced_).back();
    const auto is_matrix = [&](NodeId id) {
      return varies_[id][down] && nest_.body[id].operands.empty() &&
             stride_along(fuse::load_at(nest_, id).access, lane_axis, varies_) == Size(1);
    };
    return !is_at_most(nest_.axes[down].extent, kBandRows) &&
           extent(lane_axis) >= kLeastBandLanes && std::ranges::any_of(sweep_loads_, is_matrix);
  }

  /// Whether the lanes are far apart in an operand. Each is then a stream, and a cache set holds
  /// only a few.
  bool is_strided(int axis) const {
    if (reduced_.any()) {
      return std::ranges::any_of(sweep_loads_, [&](NodeId id) {
        const std::optional<Size> stride =
            stride_along(fuse::load_at(nest_, id).access, axis, varies_);
        return !stride || !is_at_most(*stride, kMostShuffledStride);
      });
    }
    return std::ranges::any_of(fuse::accesses(nest_), [&](const Access* access) {
      return std::ranges::any_of(members(fuse::kept_axes(nest_).reset(axis)), [&](int step_axis) {
        return is_transposable(*access, axis, step_axis);
      });
    });
  }

  /// The axes along which some predicate changes.
  AxisSet bounded_axes() const {
    AxisSet axes;
    for (const structured::Node& node : nest_.body) {
      if (const auto* holds = std::get_if<structured::Holds>(&node.op))
        axes |= fuse::axes_of(holds->predicate);
      if (const auto* load = std::get_if<structured::Load>(&node.op))
        axes |= fuse::axes_of(load->predicate);
    }
    return axes;
  }

  /// Several vectors hide the latency of a state's updates or of a long body, and the loop's
  /// overhead in a short one.
  int vectors_in_tile(int axis, int lanes, double cost) const {
    constexpr double kLongBody = 12;
    constexpr double kHugeBody = 64;
    if (cost > kHugeBody || is_strided(axis) || bounded_axes()[axis] || extent(axis) < 2 * lanes)
      return 1;
    int vectors = state_parts_ > 0 || cost > kLongBody ? 4 : 2;
    // A gathered row is best fetched all at once, but few are longer than this.
    constexpr int kGatheredBytes = 256;
    const auto is_gather = [&](NodeId id) { return !nest_.body[id].operands.empty(); };
    if (!reduced_[axis] && cost <= kLongBody && std::ranges::any_of(sweep_loads_, is_gather))
      vectors = kGatheredBytes / target_.vector_bytes;
    const int registers_each = state_parts_ + (2 * held_operands(axis) + 2) / 3;
    while (vectors > 1 && (vectors * registers_each > target_.vector_registers - 2 ||
                           vectors * state_parts_ > target_.vector_registers / 2)) {
      vectors /= 2;
    }
    return vectors;
  }

  /// Along or across.
  Placement on_one_axis(int axis) const {
    const int lanes = vector_lanes(axis);
    const bool is_along = reduced_[axis];
    double cost = cost_without_operands(axis, lanes);
    for (const NodeId id : sweep_loads_)
      cost += access_cost(fuse::load_at(nest_, id).access, axis, lanes, false);
    cost /= occupancy(axis, lanes);
    if (is_along) cost += kFoldCostPerPart * state_parts_ * lanes / sweep_length_;
    Placement placement{.kind = is_along ? Kind::Along : Kind::Across,
                        .lane_axis = axis,
                        .vector_lanes = lanes,
                        .vectors = vectors_in_tile(axis, lanes, cost),
                        .is_strided = is_strided(axis),
                        .is_banded = !is_along && bounded_axes().none() && walks_long_columns(axis),
                        .chunk_elements = is_along ? kChunkAlong : kChunkAcross,
                        .cycles_per_element = cost / lanes / kInstructionsPerCycle};
    if (is_along) take_short_rows_together(placement);
    return placement;
  }

  /// In a short row the fold and the last vectors wait for one another, so a tile's vectors go to
  /// as many rows instead.
  void take_short_rows_together(Placement& placement) const {
    const std::vector<int> kept = members(fuse::kept_axes(nest_) & ~rules_.no_lanes);
    if (kept.empty() || reduced_.count() > 1 || state_parts_ == 0 ||
        sweep_length_ > kLongestShortRow || placement.vectors == 1)
      return;
    placement.row_axis = kept.back();
    placement.rows = std::exchange(placement.vectors, 1);
  }

  bool shares_operands(int axis, int other) const {
    return std::ranges::any_of(sweep_loads_,
                               [&](NodeId id) { return varies_[id][axis] && !varies_[id][other]; });
  }

  bool can_pack_rows(NodeId id, int lane_axis, int row_axis) const {
    const auto& [access, predicate] = fuse::load_at(nest_, id);
    return !varies_[id][lane_axis] && predicate.empty() && nest_.body[id].operands.empty() &&
           stride_along(access, row_axis, varies_) == Size(1);
  }

  /// An unknown extent is taken as large, yet a batch is often 1. That counts where the lanes have
  /// a safer axis: one further in, or that of the weights.
  double risk_of_idle_lanes(int lane_axis, int row_axis) const {
    if (nest_.axes[lane_axis].extent.constant()) return 1;
    double risk = 1;
    for (const NodeId id : sweep_loads_) {
      const Access& access = fuse::load_at(nest_, id).access;
      if (!varies_[id][lane_axis]) {
        if (contains(weights_, id) && varies_[id][row_axis]) risk = std::max(risk, 1.15);
      } else if (members(varies_[id] & ~reduced_).back() > lane_axis && !varies_[id][row_axis] &&
                 stride_along(access, lane_axis, varies_) != Size(1)) {
        risk = 1.5;
      }
    }
    return risk;
  }

  Placement outer(int lane_axis, int row_axis) const {
    const int lanes = vector_lanes(lane_axis);
    // Three quarters of the registers hold states. More rows than this run out of address
    // registers.
    constexpr int kMostRows = 6;
    const int states = std::max(1, target_.vector_registers * 3 / 4 / std::max(1, state_parts_));
    int vectors = std::max(1, states / kMostRows);
    while (vectors > 1 && occupancy(lane_axis, vectors * lanes) < 0.8 * occupancy(lane_axis, lanes))
      vectors /= 2;
    const int rows = static_cast<int>(
        std::min<double>(std::min(states, kMostRows), std::ceil(extent(row_axis))));

    double all_rows = 1;
    for (const int axis : members(fuse::axes_beside(nest_, row_axis, lane_axis)))
      all_rows *= extent(axis);
    double cost = std::max(1.0, cost_without_operands(lane_axis, lanes, row_axis) - 1);
    for (const NodeId id : sweep_loads_) {
      const Access& access = fuse::load_at(nest_, id).access;
      // Packing has to go element by element past a border.
      if (fuse::axes_of(fuse::load_at(nest_, id).predicate)[lane_axis]) cost += 1;
      if (!varies_[id][lane_axis] || (contains(weights_, id) && !varies_[id][row_axis])) continue;

      const double reuse = varies_[id][row_axis] ? 1 : std::min(all_rows, kRowsPerPacking);
      cost += (1 + access_cost(access, lane_axis, lanes, false)) / reuse;
    }
    cost *= risk_of_idle_lanes(lane_axis, row_axis);
    cost /= occupancy(lane_axis, last_panel_vectors(vectors, rows) * lanes) *
            std::min(1.0, 1.0 * rows * vectors / kLeastStates);
    const std::vector<NodeId> strided = with_long_steps(nest_, row_axis);
    const bool packs =
        extent(lane_axis) > 2 * vectors * lanes && std::ranges::all_of(strided, [&](NodeId id) {
          return can_pack_rows(id, lane_axis, row_axis);
        });
    return {.kind = Kind::Outer,
            .lane_axis = lane_axis,
            .row_axis = row_axis,
            .vector_lanes = lanes,
            .vectors = vectors,
            .rows = rows,
            .is_unrolled = strided.empty() || packs,
            .packs_rows = packs && !strided.empty(),
            .chunk_elements = !strided.empty()       ? kChunkOuterStrided
                              : reduced_.count() > 1 ? kChunkOuterWindows
                                                     : kChunkOuter,
            .cycles_per_element = cost / lanes / kInstructionsPerCycle};
  }

  const Nest& nest_;
  const Target& target_;
  const PlacementRules& rules_;
  std::vector<AxisSet> varies_;
  AxisSet reduced_;
  std::vector<NodeId> sweep_loads_, weights_;
  int state_parts_ = 0;
  double sweep_length_ = 1;
};

}  // namespace

Placement place(const Nest& nest, const std::vector<bool>& is_constant, const Target& target,
                const PlacementRules& rules) {
  return Placer(nest, is_constant, target, rules).best();
}

Placement for_long_rows(Placement placement, const Nest& nest, const Target& target) {
  constexpr double kMostCyclesPerVector = 3;
  // Each stream would need an index vector of its own.
  const auto is_indexed = [&](NodeId id) {
    return has_index(std::get<structured::Reducer>(nest.body[id].op));
  };
  if (placement.kind == Kind::Along && placement.vectors > 1 && !placement.tiling &&
      fuse::reduced_axes(nest).count() == 1 &&
      std::cmp_less(target.vector_bytes, kCacheLineBytes) &&
      std::ranges::none_of(fuse::nodes_of<structured::Reducer>(nest), is_indexed) &&
      placement.cycles_per_element * placement.vector_lanes <= kMostCyclesPerVector) {
    placement.row_axis = placement.lane_axis;
  }
  return placement;
}

std::vector<std::int64_t> short_extents(const Placement& placement) {
  if (placement.kind == Kind::Along) return {kLongestShortRow, 15};
  return {15};
}

std::string to_string(const Placement& placement) {
  if (placement.lane_axis < 0) return "scalar";
  if (placement.kind == Kind::Outer) {
    return fmt::format("outer, tiles of {} x {} on i{} x i{}", placement.rows, placement.lanes(),
                       placement.row_axis, placement.lane_axis);
  }
  if (placement.rows > 1) {
    return fmt::format("along i{}, {} rows of {} lanes on i{}", placement.lane_axis, placement.rows,
                       placement.lanes(), placement.row_axis);
  }
  return fmt::format("{} i{}, {} x {} lanes{}", placement.kind == Kind::Along ? "along" : "across",
                     placement.lane_axis, placement.vectors, placement.vector_lanes,
                     placement.is_banded ? ", in bands" : "");
}

}  // namespace tilefold::tile
