// The outer placement, which is how matrix products and convolutions run.
//
// A tile of states stays in registers for the whole sweep. What its rows share is first packed into
// panels, one for each tile of lanes, in the order that the sweep reads it. A block of panels fits
// the core's cache, and all rows pass over it before the next block is packed.

#include <algorithm>

#include "shape/integers.h"
#include "support/containers.h"
#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using enum ScalarOp;

// With fewer states than this, a multiply-add would wait for the one before it.
constexpr int kLeastStates = 8;

/// A value of the sweep, packed.
struct Panels {
  NodeId node = 0;
  BufferId buffer = 0;
  Size start;  ///< of the panel for the tile at the cursor
  bool is_constant = false;
};

class OuterNest {
 public:
  OuterNest(const Loops& loops, const Placement& placement, const Surroundings& surroundings)
      : loops_(loops),
        nest_(loops.nest),
        placement_(placement),
        surroundings_(surroundings),
        varies_(fuse::dependence(nest_)),
        reduced_(members(fuse::reduced_axes(nest_))),
        sweep_length_(fuse::volume(nest_, fuse::reduced_axes(nest_))) {}

  Code build() {
    const std::vector<NodeId> shared = shared_values();
    AxisSet batch = loops_.chunk_axes;
    int bytes = 0;
    for (const NodeId node : shared) {
      batch |= other_kept_axes(node);
      bytes += size_of(nest_.body[node].type);
    }
    const Size panel_bytes = sweep_length_ * placement_.lanes() * bytes;
    const Size panels_in_cache = floor_div(surroundings_.target.core_cache_bytes / 2, panel_bytes);
    const std::int64_t panels_in_tile =
        placement_.tile_size(placement_.lane_axis) / placement_.lanes();
    const Size panels = panels_in_tile > 1 ? panels_in_tile : max(panels_in_cache, kLeastPanels);
    block_lanes_ = max(1, min(panels, lane_tiles())) * placement_.lanes();
    for (const NodeId node : shared)
      panels_.push_back(is_constant(node) ? pack_once(node) : pack_each_time(node));

    for (const NodeId node : placement_.packs_rows ? with_long_steps(nest_, placement_.row_axis)
                                                   : std::vector<NodeId>()) {
      row_panels_[node] = surroundings_.add_buffer({.home = runtime::Buffer::Home::Workspace,
                                                    .type = nest_.body[node].type,
                                                    .count = sweep_length_ * row_panel_width()});
    }

    batch_axes_ = chunks_first(batch);
    row_axes_ = members(fuse::kept_axes(nest_) & ~batch);
    std::erase(row_axes_, placement_.lane_axis);
    std::erase(row_axes_, placement_.row_axis);
    std::vector<int> grid = batch_axes_;
    grid.insert(grid.end(), row_axes_.begin(), row_axes_.end());
    grid.push_back(placement_.row_axis);
    // Threads that cut the rows would each pack the same panels, so then the lanes are cut first.
    const bool packs = !std::ranges::all_of(panels_, &Panels::is_constant);
    grid.insert(packs ? grid.begin() + length(batch_axes_) : grid.end(), placement_.lane_axis);
    return build_function(loops_, placement_, grid, [&](Emitter& emitter) {
      for_points(emitter, batch_axes_, emitter.start(),
                 [&](Cursor& cursor) { all_blocks(emitter, cursor); });
    });
  }

 private:
  Size lane_tiles() const {
    return ceil_div(nest_.axes[placement_.lane_axis].extent, placement_.lanes());
  }

  /// A chunk may limit the other axes.
  std::vector<int> chunks_first(const AxisSet& axes) const {
    std::vector<int> order = members(axes);
    std::ranges::stable_partition(order, [&](int axis) { return loops_.chunk_axes[axis]; });
    return order;
  }

  AxisSet other_kept_axes(NodeId node) const {
    return (varies_[node] & fuse::kept_axes(nest_)).reset(placement_.lane_axis);
  }

  /// The last values of the sweep that are the same for all rows.
  std::vector<NodeId> shared_values() const {
    const AxisSet reduced = fuse::reduced_axes(nest_);
    std::vector<NodeId> shared;
    for (NodeId user = 0; user < nest_.body.size(); ++user) {
      if (!varies_[user][placement_.row_axis]) continue;
      for (const NodeId node : nest_.body[user].operands) {
        const AxisSet& axes = varies_[node];
        if (axes[placement_.lane_axis] && !axes[placement_.row_axis] && (axes & reduced).any())
          intern(shared, node);
      }
    }
    return shared;
  }

  bool is_constant(NodeId root) const {
    std::vector<bool> constant;
    for (structured::Node node : nest_.body) {
      const auto* load = std::get_if<structured::Load>(&node.op);
      bool fixed = !load || (surroundings_.is_constant[load->access.buffer] &&
                             !uses(offset(load->access), Symbol::Kind::Dim));
      for_each_index(node,
                     [&](const Size& index) { fixed = fixed && !uses(index, Symbol::Kind::Dim); });
      for (const NodeId operand : node.operands) fixed = fixed && constant[operand];
      constant.push_back(fixed);
    }
    const AxisSet axes = varies_[root] | fuse::reduced_axes(nest_) | loops_.chunk_axes;
    return constant[root] && fuse::volume(nest_, axes).constant();
  }

  /// How many steps of the sweep come before this one.
  Size step_number() const {
    Size number;
    for (const int axis : reduced_) number = number * nest_.axes[axis].extent + Symbol::axis(axis);
    return number;
  }

  /// Where a tile's panel starts, in a row of panels that starts at `first_lane`.
  Size panel_start(const Size& first_lane) const {
    return (Symbol::axis(placement_.lane_axis) - first_lane) * sweep_length_;
  }

  Size offset_in(const Panels& panels, const Cursor& point) const {
    return panels.start + step_number() * point.lanes;
  }

  /// The lanes that fill no whole tile go in narrower ones, so that fewer are idle.
  void for_panels(Emitter& emitter, Range lanes, const Cursor& cursor, const Visit& visit) const {
    const bool halves =
        placement_.vectors % 2 == 0 && placement_.vectors / 2 * placement_.rows >= kLeastStates;
    for_tiles(emitter, lanes, placement_.lanes() / (halves ? 2 : 1), cursor, visit);
  }

  int row_panel_width() const {
    return static_cast<int>(round_up(placement_.rows, placement_.vector_lanes));
  }

  Panels pack_each_time(NodeId node) const {
    const BufferId buffer = surroundings_.add_buffer({.home = runtime::Buffer::Home::Workspace,
                                                      .type = nest_.body[node].type,
                                                      .count = block_lanes_ * sweep_length_});
    return {node, buffer, panel_start(Symbol::axis(first_lane_axis(nest_)))};
  }

  Panels pack_once(NodeId node) const {
    const std::vector<int> batch = chunks_first(other_kept_axes(node) | loops_.chunk_axes);
    Size count = lane_tiles() * placement_.lanes() * sweep_length_;
    Size start = panel_start(0);
    for (auto axis = batch.rbegin(); axis != batch.rend(); ++axis) {
      start = start + count * Symbol::axis(*axis);
      count = count * nest_.axes[*axis].extent;
    }
    const BufferId buffer = surroundings_.add_buffer(
        {.home = runtime::Buffer::Home::Derived, .type = nest_.body[node].type, .count = count});
    Panels panels{node, buffer, start, true};

    std::vector<int> grid = batch;
    grid.push_back(placement_.lane_axis);
    surroundings_.run_once(build_function(loops_, placement_, grid, [&](Emitter& emitter) {
      for_points(emitter, batch, emitter.start(), [&](Cursor& cursor) {
        pack(emitter, panels,
             {emitter.begin(placement_.lane_axis), emitter.end(placement_.lane_axis, cursor)},
             cursor);
      });
    }));
    return panels;
  }

  /// The loads that the panels are made from.
  std::vector<NodeId> sources(const Panels& panels) const {
    std::vector<NodeId> loads = fuse::sweep_loads(nest_, varies_);
    std::erase_if(loads, [&](NodeId id) {
      return id > panels.node || !varies_[id][placement_.lane_axis] ||
             (varies_[id] & ~varies_[panels.node]).any() || !nest_.body[id].operands.empty();
    });
    return loads;
  }

  /// Goes through the operand in the order that it has in memory, and fetches a little ahead.
  void pack(Emitter& emitter, const Panels& panels, Range lanes, const Cursor& cursor) const {
    constexpr int kStepsAhead = 8;
    const Symbol step = Symbol::axis(reduced_.back());
    const Symbol lane = Symbol::axis(placement_.lane_axis);
    bool is_transposed = false;
    std::vector<Lookahead> lookaheads;
    for (const NodeId id : sources(panels)) {
      const structured::Access& access = fuse::load_at(nest_, id).access;
      const Size flat = offset(access);
      Size ahead = substitute(flat, step, Size(step) + kStepsAhead);
      if (is_transposable(access, lane.id, step.id)) {
        is_transposed = true;
        if (coefficient(flat, lane) != sweep_length_) continue;
        // The next tile's rows are one piece of memory, which each step takes its share of.
        ahead = flat + sweep_length_ * placement_.lanes() + Size(step) * (placement_.lanes() - 1);
      }
      lookaheads.push_back({access.buffer, nest_.body[id].type, ahead});
    }
    const Visit copy = [&](Cursor& point) {
      emitter.look_ahead(lookaheads, point);
      const ValueId value = emitter.value(panels.node, point);
      point.valid_lanes.reset();  // A panel is always full, so the sweep needs no mask.
      emitter.store(panels.buffer, value, offset_in(panels, point), 1, point);
    };
    if (is_transposed) {
      for_panels(emitter, lanes, cursor,
                 [&](Cursor& tile) { for_points(emitter, reduced_, tile, copy); });
    } else {
      for_points(emitter, reduced_, cursor,
                 [&](Cursor& point) { for_panels(emitter, lanes, point, copy); });
    }
  }

  void all_blocks(Emitter& emitter, Cursor& cursor) const {
    Builder& builder = emitter.builder();
    const ValueId begin = emitter.begin(placement_.lane_axis);
    const ValueId end = emitter.end(placement_.lane_axis, cursor);
    const ValueId width = emitter.index(block_lanes_, cursor);
    const ValueId last = builder.apply(Sub, {builder.apply(Sub, {end, begin}), builder.integer(1)});
    const ValueId blocks =
        builder.apply(Add, {builder.apply(Div, {last, width}), builder.integer(1)});
    builder.loop(builder.integer(0), blocks, 1, {}, [&](ValueId index, const Values&) {
      const ValueId start = builder.apply(Add, {begin, builder.apply(Mul, {index, width})});
      const Range lanes{start, builder.apply(Min, {builder.apply(Add, {start, width}), end})};
      cursor.at[first_lane_axis(nest_)] = start;
      for (const Panels& panels : panels_) {
        if (!panels.is_constant) pack(emitter, panels, lanes, cursor);
      }
      for_points(emitter, row_axes_, cursor,
                 [&](Cursor& inner) { all_rows(emitter, lanes, inner); });
      return Values();
    });
  }

  /// The last rows go in shorter tiles.
  void all_rows(Emitter& emitter, Range lanes, const Cursor& cursor) const {
    Builder& builder = emitter.builder();
    const int axis = placement_.row_axis;
    const ValueId end = emitter.end(axis, cursor);
    const auto tiles = [&](ValueId from, ValueId to, int rows) {
      for_row_tiles(emitter, {from, to}, end, rows, cursor, [&](Cursor& inner) {
        pack_rows(emitter, end, inner);
        for_panels(emitter, lanes, inner, [&](Cursor& tile) { one_tile(emitter, tile); });
      });
    };
    const int rows = placement_.rows;
    const ValueId begin = emitter.begin(axis);
    const int short_rows = std::max(1, kLeastStates / placement_.vectors);
    if (short_rows >= rows || exact_quotient(nest_.axes[axis].extent, rows))
      return tiles(begin, end, rows);
    const int most_in_short_tiles = (rows - 1) / short_rows * short_rows;
    const ValueId padded = builder.apply(
        Add, {builder.apply(Sub, {end, begin}), builder.integer(rows - most_in_short_tiles - 1)});
    const ValueId full = builder.apply(
        Mul, {builder.apply(Div, {padded, builder.integer(rows)}), builder.integer(rows)});
    const ValueId middle = builder.apply(Add, {begin, full});
    tiles(begin, middle, rows);
    tiles(middle, end, short_rows);
  }

  /// Copies the tile's rows, up to `end`, as one vector for each step.
  void pack_rows(Emitter& emitter, ValueId end, Cursor cursor) const {
    constexpr int kRowsAhead = 24;
    cursor.at[placement_.row_axis] = cursor.at[first_row_axis(nest_)];
    cursor.rows = 1;
    cursor.lanes = row_panel_width();
    Builder& builder = emitter.builder();
    const ValueId count = builder.apply(
        Min,
        {builder.apply(Sub, {end, cursor.at[placement_.row_axis]}), builder.integer(cursor.lanes)});
    for (const auto& [node, panel] : row_panels_) {
      const structured::Access& access = fuse::load_at(nest_, node).access;
      const DType type = nest_.body[node].type;
      const BufferId to = panel;
      const Size flat = offset(access);
      for_points(emitter, reduced_, cursor, [&](Cursor& point) {
        emitter.prefetch(access.buffer, type, flat + kRowsAhead, 1, point);
        emitter.store(to, emitter.load(access.buffer, type, flat, point.lanes, point, count),
                      step_number() * point.lanes, 1, point);
      });
    }
  }

  void load_packed_rows(Emitter& emitter, Cursor& point) const {
    const Size place = step_number() * row_panel_width() + Symbol::axis(placement_.row_axis) -
                       Symbol::axis(first_row_axis(nest_));
    for (const auto& [node, panel] : row_panels_)
      point.nodes[node] = emitter.load(panel, nest_.body[node].type, place, 1, point);
  }

  /// Fetches the next tile's rows, if those are one piece of memory.
  void fetch_rows(Emitter& emitter, Cursor& point) const {
    const Symbol step = Symbol::axis(reduced_.back());
    const Symbol row = Symbol::axis(placement_.row_axis);
    if (point.shift.steps % 2 != 0) return;
    for (const NodeId id : fuse::sweep_loads(nest_, varies_)) {
      if (varies_[id][placement_.lane_axis] || !nest_.body[id].operands.empty()) continue;
      const structured::Access& access = fuse::load_at(nest_, id).access;
      const Size flat = offset(access);
      if (coefficient(flat, step) != Size(1) || coefficient(flat, row) != sweep_length_) continue;
      const Size first = substitute(flat, row, Symbol::axis(first_row_axis(nest_)));
      emitter.prefetch(access.buffer, nest_.body[id].type,
                       first + sweep_length_ * (2 * point.rows) + Size(step) * (point.rows - 1), 1,
                       point);
    }
  }

  void one_tile(Emitter& emitter, Cursor& tile) const {
    const Values identity = emitter.open_sweep(tile);
    const Values state = reduce_in_depth(
        emitter, reduced_, tile, identity, [&](const Values& carried, Cursor& point) {
          for (const Panels& panels : panels_) {
            const DType type = nest_.body[panels.node].type;
            const Size offset = offset_in(panels, point);
            // The first rows to use a weight wait for it to come from memory, and may be the only
            // rows.
            constexpr int kBytesAhead = 2048;
            if (panels.is_constant)
              emitter.prefetch(panels.buffer, type, offset + kBytesAhead / size_of(type),
                               point.lanes, point);
            point.nodes[panels.node] =
                emitter.load(panels.buffer, type, offset, point.lanes, point);
          }
          load_packed_rows(emitter, point);
          fetch_rows(emitter, point);
          return emitter.step(carried, point, true);
        });
    emitter.close_sweep(state, tile);
  }

  const Loops& loops_;
  const Nest& nest_;
  const Placement& placement_;
  const Surroundings& surroundings_;
  std::vector<AxisSet> varies_;
  std::vector<int> reduced_;
  Size sweep_length_;
  Size block_lanes_;
  std::vector<Panels> panels_;
  std::map<NodeId, BufferId> row_panels_;
  std::vector<int> batch_axes_;  ///< kept axes along which the panels change
  std::vector<int> row_axes_;    ///< kept axes that share the panels, other than the tile's own
};

}  // namespace

Code build_outer(const Loops& loops, const Placement& placement, const Surroundings& surroundings) {
  return OuterNest(loops, placement, surroundings).build();
}

}  // namespace tilefold::tile
