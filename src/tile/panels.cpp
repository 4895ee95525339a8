#include "tile/panels.h"

#include <algorithm>

#include "support/containers.h"
#include "support/memory.h"

namespace tilefold::tile {

using fuse::members;

Size step_number(const Nest& nest) {
  Size number;
  for (const int axis : members(fuse::reduced_axes(nest)))
    number = number * nest.axes[axis].extent + Symbol::axis(axis);
  return number;
}

Panels::Panels(const Loops& loops, const Placement& placement, const Surroundings& surroundings)
    : loops_(loops),
      nest_(loops.nest),
      placement_(placement),
      varies_(fuse::dependence(nest_)),
      reduced_(members(fuse::reduced_axes(nest_))),
      sweep_length_(fuse::volume(nest_, fuse::reduced_axes(nest_))) {
  const std::vector<NodeId> shared =
      fuse::shared_along(nest_, placement.row_axis, placement.lane_axis);
  row_axes_ = fuse::axes_beside(nest_, placement.row_axis, placement.lane_axis) & ~loops.chunk_axes;
  batch_axes_ = members((fuse::kept_axes(nest_) & ~row_axes_).reset(placement.lane_axis));
  // Chunks come first, as they may limit the other axes.
  std::ranges::stable_partition(batch_axes_, [&](int axis) { return loops.chunk_axes[axis]; });
  int bytes = 0;
  bool packs = placement.packs_rows;
  for (const NodeId node : shared) {
    bytes += size_of(nest_.body[node].type);
    packs = packs || !is_constant(node, surroundings);
  }
  const Size panels = panels_in_block(bytes, packs, surroundings.target);
  block_lanes_ = max(1, min(panels, lane_tiles())) * placement.lanes();
  for (const NodeId node : shared) {
    if (is_constant(node, surroundings)) {
      values_.push_back(pack_once(node, surroundings));
      continue;
    }
    const BufferId buffer = surroundings.add_buffer({.home = runtime::Buffer::Home::Workspace,
                                                     .type = nest_.body[node].type,
                                                     .count = block_lanes_ * sweep_length_});
    values_.push_back({node, buffer, panel_start(Symbol::axis(first_lane_axis(nest_)))});
  }
}

bool Panels::are_constant() const { return std::ranges::all_of(values_, &Packed::is_constant); }

bool Panels::is_constant(NodeId root, const Surroundings& surroundings) const {
  std::vector<bool> constant;
  for (const structured::Node& node : nest_.body) {
    const auto* load = std::get_if<structured::Load>(&node.op);
    bool fixed = !load || (surroundings.is_constant[load->access.buffer] &&
                           !uses(offset(load->access), Symbol::Kind::Dim));
    fuse::visit_indices(
        node, [&](const Size& index) { fixed = fixed && !uses(index, Symbol::Kind::Dim); });
    for (const NodeId operand : node.operands) fixed = fixed && constant[operand];
    constant.push_back(fixed);
  }
  const AxisSet axes = varies_[root] | fuse::reduced_axes(nest_) | loops_.chunk_axes;
  return constant[root] && fuse::volume(nest_, axes).constant();
}

Size Panels::lane_tiles() const {
  return ceil_div(nest_.axes[placement_.lane_axis].extent, placement_.lanes());
}

/// Rows cost a tenth as much to read again as a panel does, so one panel is enough, unless
/// something is packed for each block.
Size Panels::panels_in_block(int bytes_per_lane, bool packs, const Target& target) const {
  constexpr int kLeastPanelsToPack = 4;
  const std::int64_t in_tile = placement_.tile_size(placement_.lane_axis) / placement_.lanes();
  if (in_tile > 1) return in_tile;
  const Size panel_bytes = sweep_length_ * placement_.lanes() * bytes_per_lane;
  if (packs) return max(floor_div(target.core_cache_bytes / 2, panel_bytes), kLeastPanelsToPack);
  // The next block comes in beside this one.
  return floor_div(target.core_cache_bytes / 4, panel_bytes);
}

/// Where a tile's panel starts, in a row of panels that starts at `first_lane`.
Size Panels::panel_start(const Size& first_lane) const {
  return (Symbol::axis(placement_.lane_axis) - first_lane) * sweep_length_;
}

void Panels::for_each(Emitter& emitter, Range lanes, const Cursor& cursor,
                      const Visit& visit) const {
  const int last = last_panel_vectors(placement_.vectors, placement_.rows);
  for_tiles(emitter, lanes, last * placement_.vector_lanes, cursor, visit);
}

Panels::Packed Panels::pack_once(NodeId node, const Surroundings& surroundings) const {
  std::vector<int> batch = batch_axes_;
  std::erase_if(batch, [&](int axis) { return !varies_[node][axis] && !loops_.chunk_axes[axis]; });
  Size count = lane_tiles() * placement_.lanes() * sweep_length_;
  Size start = panel_start(0);
  for (auto axis = batch.rbegin(); axis != batch.rend(); ++axis) {
    start = start + count * Symbol::axis(*axis);
    count = count * nest_.axes[*axis].extent;
  }
  const BufferId buffer = surroundings.add_buffer(
      {.home = runtime::Buffer::Home::Derived, .type = nest_.body[node].type, .count = count});
  Packed packed{node, buffer, start, true};

  std::vector<int> grid = batch;
  grid.push_back(placement_.lane_axis);
  surroundings.run_once(build_function(loops_, placement_, grid, [&](Emitter& emitter) {
    for_points(emitter, batch, emitter.start(), [&](Cursor& cursor) {
      pack(emitter, packed,
           {emitter.begin(placement_.lane_axis), emitter.end(placement_.lane_axis, cursor)},
           cursor);
    });
  }));
  return packed;
}

/// The loads that a value's panels are made from.
std::vector<NodeId> Panels::sources(NodeId node) const {
  std::vector<NodeId> loads = fuse::sweep_loads(nest_, varies_);
  std::erase_if(loads, [&](NodeId id) {
    return id > node || !varies_[id][placement_.lane_axis] ||
           (varies_[id] & ~varies_[node]).any() || !nest_.body[id].operands.empty();
  });
  return loads;
}

/// The axes of the sweep from the shortest stride to the longest, if the load walks them as one
/// run of neighbours of a fixed length.
std::vector<int> Panels::as_one_run(NodeId load) const {
  const auto& [access, predicate] = fuse::load_at(nest_, load);
  if (!predicate.empty() || !loops_.limits.empty() || !sweep_length_.constant()) return {};
  const Size flat = offset(access);
  std::vector<int> order;
  for (Size stride = 1; order.size() < reduced_.size();) {
    const auto next = std::ranges::find_if(reduced_, [&](int axis) {
      return !contains(order, axis) && coefficient(flat, Symbol::axis(axis)) == stride;
    });
    if (next == reduced_.end()) return {};
    order.push_back(*next);
    stride = stride * nest_.axes[*next].extent;
  }
  return order;
}

/// Transposes a run of the load, whatever order the sweep takes its axes in.
void Panels::pack_run(Emitter& emitter, NodeId load, const Cursor& tile, const Visit& copy) const {
  Builder& builder = emitter.builder();
  const std::vector<int> order = as_one_run(load);
  const auto at = [&](ValueId first, int steps) {
    Cursor point = tile;
    ValueId place = builder.apply(ScalarOp::Add, {first, builder.integer(steps)});
    for (const int axis : order) {
      const ValueId extent = builder.integer(nest_.axes[axis].extent.offset());
      point.at[axis] = axis == order.back() ? place : builder.apply(ScalarOp::Rem, {place, extent});
      place = builder.apply(ScalarOp::Div, {place, extent});
    }
    return point;
  };
  const std::int64_t count = sweep_length_.offset();
  const ValueId whole = builder.integer(tile.valid_lanes ? 0 : count - count % kTransposedSteps);
  builder.loop(builder.integer(0), whole, kTransposedSteps, {}, [&](ValueId first, const Values&) {
    Cursor group = at(first, 0);
    const Values steps = emitter.load_transposed(load, group);
    for (int step = 0; step < kTransposedSteps; ++step) {
      Cursor point = at(first, step);
      point.nodes[load] = steps[step];
      copy(point);
    }
    return Values();
  });
  builder.loop(whole, builder.integer(count), 1, {}, [&](ValueId place, const Values&) {
    Cursor point = at(place, 0);
    copy(point);
    return Values();
  });
}

/// Goes through the operand in the order that it has in memory, and fetches a little ahead.
void Panels::pack(Emitter& emitter, const Packed& packed, Range lanes, const Cursor& cursor) const {
  constexpr int kStepsAhead = 8;
  const Symbol step = Symbol::axis(reduced_.back());
  const Symbol lane = Symbol::axis(placement_.lane_axis);
  const std::vector<NodeId> loads = sources(packed.node);
  const bool is_run = reduced_.size() > 1 && loads.size() == 1 && !as_one_run(loads[0]).empty() &&
                      placement_.vector_lanes >= kTransposedSteps;
  bool is_transposed = false;
  std::vector<Lookahead> lookaheads;
  for (const NodeId id : loads) {
    const structured::Access& access = fuse::load_at(nest_, id).access;
    const Size flat = offset(access);
    Size ahead = substitute(flat, step, Size(step) + kStepsAhead);
    if (is_run || is_transposable(access, lane.id, step.id)) {
      is_transposed = true;
      if (coefficient(flat, lane) != sweep_length_) continue;
      // The next tile's rows are one piece of memory, which each step takes its share of.
      Size done;
      for (const int axis : reduced_)
        done = done + coefficient(flat, Symbol::axis(axis)).value_or(0) * Symbol::axis(axis);
      ahead = flat + sweep_length_ * placement_.lanes() + done * (placement_.lanes() - 1);
    }
    lookaheads.push_back({access.buffer, nest_.body[id].type, ahead});
  }
  const Visit copy = [&](Cursor& point) {
    emitter.look_ahead(lookaheads, point);
    const ValueId value = emitter.value(packed.node, point);
    point.valid_lanes.reset();  // A panel is always full, so the sweep needs no mask.
    emitter.store(packed.buffer, value, packed.offset(nest_, point.lanes), 1, point);
  };
  if (is_run) {
    for_each(emitter, lanes, cursor,
             [&](Cursor& tile) { pack_run(emitter, loads[0], tile, copy); });
  } else if (is_transposed) {
    for_each(emitter, lanes, cursor,
             [&](Cursor& tile) { for_points(emitter, reduced_, tile, copy); });
  } else {
    for_points(emitter, reduced_, cursor,
               [&](Cursor& point) { for_each(emitter, lanes, point, copy); });
  }
}

void Panels::pack(Emitter& emitter, Range lanes, const Cursor& cursor) const {
  for (const Packed& packed : values_) {
    if (!packed.is_constant) pack(emitter, packed, lanes, cursor);
  }
}

/// Weights come from memory. Full tiles fetch the next block meanwhile, a bit at each step. A short
/// one may have the only rows, and fetches its own a little ahead.
void Panels::fetch_weights(Emitter& emitter, const Packed& packed, Cursor& point) const {
  constexpr int kBytesAhead = 2048;
  const DType type = nest_.body[packed.node].type;
  if (point.rows * placement_.vectors <= kLeastStates) {
    const Size ahead = packed.offset(nest_, point.lanes) + kBytesAhead / size_of(type);
    return emitter.prefetch(packed.buffer, type, ahead, point.lanes, point);
  }
  const int share = std::max(1, point.lanes / kFetchingTiles);
  if (point.shift.steps * share * size_of(type) % kCacheLineBytes != 0) return;
  const Size done = sweep_length_ * Symbol::axis(tile_number_axis(nest_)) + step_number(nest_);
  emitter.prefetch(packed.buffer, type, packed.start + block_lanes_ * sweep_length_ + done * share,
                   1, point);
}

void Panels::load(Emitter& emitter, Cursor& point) const {
  for (const Packed& packed : values_) {
    if (packed.is_constant) fetch_weights(emitter, packed, point);
    point.nodes[packed.node] = emitter.load(packed.buffer, nest_.body[packed.node].type,
                                            packed.offset(nest_, point.lanes), point.lanes, point);
  }
}

}  // namespace tilefold::tile
