// The outer placement, which is how matrix products and convolutions run.
//
// A tile of states stays in registers for the whole sweep. A block of panels fits the core's cache,
// and all rows pass over it before the next block comes.

#include <algorithm>

#include "shape/integers.h"
#include "support/containers.h"
#include "tile/loops.h"
#include "tile/nests.h"
#include "tile/panels.h"
#include "tile/taps.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using enum ScalarOp;

// Enough rows to pay for bringing in a panel.
constexpr int kLeastRowTiles = 32;

class OuterNest {
 public:
  OuterNest(const Loops& loops, const Placement& placement, const Surroundings& surroundings)
      : loops_(loops),
        nest_(loops.nest),
        placement_(placement),
        varies_(fuse::dependence(nest_)),
        reduced_(members(fuse::reduced_axes(nest_))),
        sweep_length_(fuse::volume(nest_, fuse::reduced_axes(nest_))),
        panels_(loops, placement, surroundings),
        taps_(Taps::of(nest_, placement.lane_axis, surroundings)) {
    for (const NodeId node : placement.packs_rows ? with_long_steps(nest_, placement.row_axis)
                                                  : std::vector<NodeId>()) {
      row_panels_[node] = surroundings.add_buffer({.home = runtime::Buffer::Home::Workspace,
                                                   .type = nest_.body[node].type,
                                                   .count = sweep_length_ * row_panel_width()});
    }
  }

  Code build() {
    const std::vector<int>& batch = panels_.batch_axes();
    placement_.outer_row_axes =
        tiles_span_rows() ? panels_.row_axes() : AxisSet().set(placement_.row_axis);
    std::vector<int> rows = axes_around_tiles();
    std::ranges::copy(tile_axes(), std::back_inserter(rows));

    std::vector<int> grid = batch;
    grid.insert(grid.end(), rows.begin(), rows.end());
    // Threads that cut the rows would each pack the same panels, so then the lanes are cut first.
    grid.insert(panels_.are_constant() ? grid.end() : grid.begin() + length(batch),
                placement_.lane_axis);
    Code code = build_function(loops_, placement_, grid, [&](Emitter& emitter) {
      for_points(emitter, batch, emitter.start(),
                 [&](Cursor& cursor) { all_blocks(emitter, cursor); });
    });
    keep_tasks_large(code, rows);
    return code;
  }

 private:
  /// The axes that share the panels either give a tile its rows or have loops of their own.
  std::vector<int> tile_axes() const { return members(placement_.outer_row_axes); }
  std::vector<int> axes_around_tiles() const {
    return members(panels_.row_axes() & ~placement_.outer_row_axes);
  }

  /// Whether a tile takes its rows from all those axes as one, so that a short one leaves no rows
  /// idle. Finding them takes divisions, which a long enough sweep hides.
  bool tiles_span_rows() const {
    constexpr int kLeastSteps = 24;
    const Size& extent = nest_.axes[placement_.row_axis].extent;
    return panels_.row_axes().count() > 1 && !placement_.tiling && !placement_.packs_rows &&
           is_at_most(kLeastSteps, sweep_length_) && !exact_quotient(extent, placement_.rows) &&
           !is_at_most(kLeastRowTiles * placement_.rows, extent);
  }

  /// A task has at least a block of panels, and enough rows along all their axes together.
  void keep_tasks_large(Code& code, const std::vector<int>& rows) const {
    constexpr int kLeastPanelsForPackedRows = 16;
    const auto raise = [&](int axis, const Size& least) {
      Size& known = code.pass.grid[position(code.grid, axis)].least;
      if (known != runtime::GridAxis::kNeverCut) known = max(known, least);
    };
    const std::int64_t lanes = placement_.lanes();
    raise(placement_.lane_axis, placement_.packs_rows ? Size(kLeastPanelsForPackedRows * lanes)
                                                      : min(panels_.block_lanes(), 4 * lanes));
    Size inner = 1;
    for (auto axis = rows.rbegin(); axis != rows.rend(); ++axis) {
      raise(*axis, ceil_div(kLeastRowTiles * placement_.rows, inner));
      inner = inner * nest_.axes[*axis].extent;
    }
  }

  int row_panel_width() const {
    return static_cast<int>(round_up(placement_.rows, placement_.vector_lanes));
  }

  void all_blocks(Emitter& emitter, Cursor& cursor) const {
    Builder& builder = emitter.builder();
    const ValueId begin = emitter.begin(placement_.lane_axis);
    const ValueId end = emitter.end(placement_.lane_axis, cursor);
    const ValueId width = emitter.index(panels_.block_lanes(), cursor);
    const ValueId last = builder.apply(Sub, {builder.apply(Sub, {end, begin}), builder.integer(1)});
    const ValueId blocks =
        builder.apply(Add, {builder.apply(Div, {last, width}), builder.integer(1)});
    builder.loop(builder.integer(0), blocks, 1, {}, [&](ValueId index, const Values&) {
      const ValueId start = builder.apply(Add, {begin, builder.apply(Mul, {index, width})});
      const Range lanes{start, builder.apply(Min, {builder.apply(Add, {start, width}), end})};
      cursor.at[first_lane_axis(nest_)] = start;
      panels_.pack(emitter, lanes, cursor);
      for_points(emitter, axes_around_tiles(), cursor,
                 [&](Cursor& inner) { all_rows(emitter, lanes, inner); });
      return Values();
    });
  }

  /// Sets the axes of the tile to those of the row that is so far into their ranges.
  void move_to_row(Emitter& emitter, ValueId row, Cursor& cursor) const {
    Builder& builder = emitter.builder();
    const std::vector<int> axes = tile_axes();
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const ValueId begin = emitter.begin(*axis);
      ValueId within = row;
      if (*axis != axes.front()) {
        const ValueId count = builder.apply(Sub, {emitter.end(*axis, cursor), begin});
        row = builder.apply(Div, {row, count});
        within = builder.apply(Sub, {within, builder.apply(Mul, {row, count})});
      }
      cursor.at[*axis] = builder.apply(Add, {begin, within});
    }
  }

  /// The last rows go in shorter tiles. A row past the end repeats the last one, stores included.
  void all_rows(Emitter& emitter, Range lanes, const Cursor& cursor) const {
    Builder& builder = emitter.builder();
    const ValueId zero = builder.integer(0);
    ValueId count = builder.integer(1);
    for (const int axis : tile_axes()) {
      const ValueId along = builder.apply(Sub, {emitter.end(axis, cursor), emitter.begin(axis)});
      count = builder.apply(Mul, {count, builder.apply(Max, {along, zero})});
    }
    const auto tiles = [&](ValueId from, ValueId to, int rows) {
      builder.loop(from, to, rows, {}, [&](ValueId first, const Values&) {
        const auto at_row = [&](ValueId within) {
          Cursor moved = cursor;
          const ValueId last = builder.apply(Sub, {count, builder.integer(1)});
          move_to_row(emitter, builder.apply(Min, {builder.apply(Add, {first, within}), last}),
                      moved);
          return moved;
        };
        std::vector<Cursor> each;
        for (int row = 0; row < (taps_ ? rows : 1); ++row)
          each.push_back(at_row(builder.integer(row)));
        Cursor all = at_row(builder.iota({.rows = rows}));
        all.rows = rows;
        all.at[first_row_axis(nest_)] = each.front().at[placement_.row_axis];
        all.at.resize(tile_number_axis(nest_) + 1);
        all.at.back() = builder.apply(Min, {builder.apply(Div, {first, builder.integer(rows)}),
                                            builder.integer(kFetchingTiles - 1)});
        pack_rows(emitter, each.front());
        panels_.for_each(emitter, lanes, all, [&](Cursor& tile) { one_tile(emitter, each, tile); });
        return Values();
      });
    };
    const int rows = placement_.rows;
    const int short_rows = std::max(1, kLeastStates / placement_.vectors);
    if (short_rows >= rows || exact_quotient(nest_.axes[placement_.row_axis].extent, rows))
      return tiles(zero, count, rows);
    const int most_in_short_tiles = (rows - 1) / short_rows * short_rows;
    const ValueId padded =
        builder.apply(Add, {count, builder.integer(rows - most_in_short_tiles - 1)});
    const ValueId full = builder.apply(
        Mul, {builder.apply(Div, {padded, builder.integer(rows)}), builder.integer(rows)});
    tiles(zero, full, rows);
    tiles(full, count, short_rows);
  }

  /// Copies the rows from the cursor's on, as one vector for each step.
  void pack_rows(Emitter& emitter, Cursor cursor) const {
    constexpr int kRowsAhead = 24;
    const ValueId end = emitter.end(placement_.row_axis, cursor);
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
                      step_number(nest_) * point.lanes, 1, point);
      });
    }
  }

  void load_packed_rows(Emitter& emitter, Cursor& point) const {
    const Size place = step_number(nest_) * row_panel_width() + Symbol::axis(placement_.row_axis) -
                       Symbol::axis(first_row_axis(nest_));
    for (const auto& [node, panel] : row_panels_)
      point.nodes[node] = emitter.load(panel, nest_.body[node].type, place, 1, point);
  }

  /// Fetches the next tile's rows, if those are one piece of memory. `top` is at the first row.
  void fetch_rows(Emitter& emitter, const Cursor& top, Cursor point) const {
    const Symbol step = Symbol::axis(reduced_.back());
    const Symbol row = Symbol::axis(placement_.row_axis);
    if (point.shift.steps % 2 != 0) return;
    for (const int axis : tile_axes()) point.at[axis] = top.at[axis];
    for (const NodeId id : fuse::sweep_loads(nest_, varies_)) {
      if (varies_[id][placement_.lane_axis] || !nest_.body[id].operands.empty()) continue;
      const structured::Access& access = fuse::load_at(nest_, id).access;
      const Size flat = offset(access);
      if (coefficient(flat, step) != Size(1) || coefficient(flat, row) != sweep_length_) continue;
      emitter.prefetch(access.buffer, nest_.body[id].type,
                       flat + sweep_length_ * (2 * point.rows) + Size(step) * (point.rows - 1), 1,
                       point);
    }
  }

  /// `rows` has a cursor at the tile's first row, and for taps at each.
  void one_tile(Emitter& emitter, std::span<const Cursor> rows, Cursor& tile) const {
    const Values identity = emitter.open_sweep(tile);
    const Update step = [&](const Values& carried, Cursor& point) {
      panels_.load(emitter, point);
      load_packed_rows(emitter, point);
      fetch_rows(emitter, rows.front(), point);
      return emitter.step(carried, point, true);
    };
    emitter.close_sweep(taps_ ? taps_->reduce(emitter, tile, rows, identity, step)
                              : reduce_in_depth(emitter, reduced_, tile, identity, step),
                        tile);
  }

  const Loops& loops_;
  const Nest& nest_;
  Placement placement_;
  std::vector<AxisSet> varies_;
  std::vector<int> reduced_;
  Size sweep_length_;
  Panels panels_;
  std::optional<Taps> taps_;
  std::map<NodeId, BufferId> row_panels_;
};

}  // namespace

Code build_outer(const Loops& loops, const Placement& placement, const Surroundings& surroundings) {
  return OuterNest(loops, placement, surroundings).build();
}

}  // namespace tilefold::tile
