// Along and across, in a user's tiles that registers cannot hold.
//
// Loops walk each tile in pieces of a few vectors, so the code is no longer for a large tile than
// for a small one. A reduction keeps a whole tile of states in the cache. Each tile joins those
// element by element, and after the last they are folded once, by halves.

#include <algorithm>
#include <bit>
#include <map>

#include "support/containers.h"
#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using enum ScalarOp;

// A state adds up at most this many elements before they join its total.
constexpr int kTilesPerRun = 128;

struct Tile {
  Cursor corner;
  std::map<int, Range> ranges;  ///< by axis
};

using TileUpdate = std::function<Values(const Values& state, const Tile&)>;

class PiecewiseNest {
 public:
  PiecewiseNest(Emitter& emitter, std::vector<int> kept, const Surroundings& surroundings)
      : emitter_(emitter),
        builder_(emitter.builder()),
        nest_(emitter.nest()),
        placement_(emitter.placement()),
        kept_(std::move(kept)),
        reduced_(members(fuse::reduced_axes(nest_))),
        combine_(emitter.combination()) {
    if (!has_states()) return;
    lay_out_states();
    for (const NodeId part : combine_.results) {
      const DType type = combine_.body[part].type;
      parts_.emplace_back(surroundings.add_buffer({.home = runtime::Buffer::Home::Workspace,
                                                   .type = type,
                                                   .count = state_count_ * (has_runs() ? 2 : 1)}),
                          type);
    }
  }

  void build() {
    Tile whole{emitter_.start()};
    whole.corner.at.resize(corner_axis(length(nest_.axes)), -1);
    reduce_tiles(kept_, whole, {}, [&](const Values&, const Tile& tile) {
      if (!has_states()) {
        for_pieces_of(tile, kept_, [&](Cursor& piece) { compute_across(emitter_, piece); });
      } else {
        sweep(tile);
        for_rows_of(tile, without(kept_, placement_.lane_axis), tile.corner,
                    [&](Cursor& row) { finish_row(tile, row); });
      }
      return Values();
    });
  }

 private:
  static std::vector<int> without(std::vector<int> axes, int axis) {
    std::erase(axes, axis);
    return axes;
  }

  std::int64_t size(int axis) const {
    return std::max<std::int64_t>(1, placement_.tile_size(axis));
  }

  /// Where a cursor keeps the tile's start along the axis.
  int corner_axis(int axis) const { return first_row_axis(nest_) + 1 + axis; }
  /// And where it keeps a place among the states, in loops over those alone.
  Symbol place() const { return Symbol::axis(first_lane_axis(nest_)); }

  /// All the states of one row of results lie together, with the lanes innermost. A tile that is
  /// longer than its axis is cut short.
  void lay_out_states() {
    const int lane_axis = placement_.lane_axis;
    const auto add = [&](int axis, Size& offset) {
      Size extent = max(1, min(nest_.axes[axis].extent, size(axis)));
      if (axis == lane_axis)
        extent = ceil_div(extent, placement_.vector_lanes) * placement_.vector_lanes;
      offset = offset + (Size(Symbol::axis(axis)) - Symbol::axis(corner_axis(axis))) * state_count_;
      state_count_ = state_count_ * extent;
    };
    add(lane_axis, offset_in_row_);
    folded_count_ = nest_.axes[lane_axis].reduced ? placement_.vector_lanes : state_count_;
    for (auto axis = reduced_.rbegin(); axis != reduced_.rend(); ++axis) {
      if (*axis != lane_axis) add(*axis, offset_in_row_);
      tile_count_ = tile_count_ * ceil_div(nest_.axes[*axis].extent, size(*axis));
    }
    row_count_ = state_count_;
    for (auto axis = kept_.rbegin(); axis != kept_.rend(); ++axis) {
      if (*axis != lane_axis) add(*axis, row_offset_);
    }
  }

  /// If not, each piece goes through the whole sweep by itself.
  bool has_states() const {
    return std::ranges::any_of(reduced_, [&](int axis) { return placement_.tile_size(axis) > 0; });
  }

  bool has_runs() const {
    return fuse::order_matters(nest_) && !is_at_most(tile_count_, kTilesPerRun - 1);
  }

  // Loops

  Values reduce_tiles(std::span<const int> axes, const Tile& around, Values state,
                      const TileUpdate& update) {
    if (axes.empty()) return update(state, around);
    const int axis = axes.front();
    const ValueId end = emitter_.end(axis, around.corner);
    // Spelled out, a few tiles along each axis would multiply the code.
    return builder_.rolled_loop(
        emitter_.begin(axis), end, size(axis), std::move(state),
        [&](ValueId first, const Values& carried) {
          Tile tile = around;
          tile.corner.at[axis] = tile.corner.at[corner_axis(axis)] = first;
          const ValueId next = builder_.apply(Add, {first, builder_.integer(size(axis))});
          tile.ranges.emplace(axis, Range{first, builder_.apply(Min, {next, end})});
          return reduce_tiles(axes.subspan(1), tile, carried, update);
        });
  }

  void for_rows_of(const Tile& tile, std::span<const int> axes, Cursor cursor, const Visit& visit) {
    if (axes.empty()) return visit(cursor);
    if (size(axes.front()) == 1) return for_rows_of(tile, axes.subspan(1), cursor, visit);
    const Range rows = tile.ranges.at(axes.front());
    builder_.loop(rows.begin, rows.end, 1, {}, [&](ValueId row, const Values&) {
      cursor.at[axes.front()] = row;
      for_rows_of(tile, axes.subspan(1), cursor, visit);
      return Values();
    });
  }

  /// The axis along which an operand whose lanes are far apart has neighbours. It runs inside the
  /// lanes, so that they can be loaded and stored transposed.
  int transposed_axis(const std::vector<int>& axes) const {
    for (const int axis : without(axes, placement_.lane_axis)) {
      const auto transposes = [&](const structured::Access* access) {
        return is_transposable(*access, placement_.lane_axis, axis);
      };
      if (size(axis) >= kTransposedSteps && nest_.axes[axis].reduced != reduced_.empty() &&
          std::ranges::any_of(fuse::accesses(nest_), transposes)) {
        return axis;
      }
    }
    return -1;
  }

  void for_pieces_of(const Tile& tile, const std::vector<int>& axes, const Visit& visit) {
    const int lane_axis = placement_.lane_axis;
    const int transposed = transposed_axis(axes);
    std::vector<int> around = without(without(axes, lane_axis), transposed);
    std::erase_if(around, [&](int axis) { return size(axis) == 1; });
    // A few rows that take turns are steady streams, which processors follow best.
    std::vector<int> inside;
    if (transposed < 0 && !around.empty() && size(around.back()) <= kBandRows) {
      inside = {around.back()};
      around.pop_back();
    }
    for_rows_of(tile, around, tile.corner, [&](Cursor& row) {
      // What is the same all along a reduced row is computed once for it.
      if (nest_.axes[lane_axis].reduced && inside.empty()) emitter_.open_sweep(row);
      for_tiles(emitter_, tile.ranges.at(lane_axis), placement_.vector_lanes, row,
                [&](Cursor& piece) {
                  if (transposed < 0) return for_rows_of(tile, inside, piece, visit);
                  for_range(emitter_, transposed, tile.ranges.at(transposed), piece, visit);
                });
    });
  }

  /// Visits `count` states from `first` on, a vector at a time.
  void for_states(ValueId first, ValueId count, Cursor cursor, const Visit& visit) {
    cursor.lanes = placement_.vector_lanes;
    builder_.loop(first, builder_.apply(Add, {first, count}), cursor.lanes, {},
                  [&](ValueId at, const Values&) {
                    cursor.at[place().id] = at;
                    visit(cursor);
                    return Values();
                  });
  }

  // States

  Values load(const Size& offset, Cursor& cursor) {
    return mapped(parts_, [&](const auto& part) {
      return emitter_.load(part.first, part.second, offset, cursor.lanes, cursor);
    });
  }

  /// There is room for whole vectors, so this needs no mask.
  void store(const Values& state, const Size& offset, Cursor cursor) {
    cursor.valid_lanes.reset();
    for (int part = 0; part < length(state); ++part)
      emitter_.store(parts_[part].first, state[part], offset, 1, cursor);
  }

  Values combined(const Size& earlier, const Size& later, Cursor& cursor) {
    Values both = load(earlier, cursor);
    for (const ValueId part : load(later, cursor)) both.push_back(part);
    return builder_.call(combine_, both);
  }

  void take_in(Cursor& piece) {
    const Size offset = row_offset_ + offset_in_row_;
    const Values before = load(offset, piece);
    const Values after = emitter_.step(before, piece, true);
    // Along, the step itself has left the idle lanes alone.
    const bool is_along = placement_.kind == Placement::Kind::Along;
    store(is_along ? after : emitter_.in_working_lanes(after, before, piece), offset, piece);
  }

  /// Leaves in the states the combination of all the tiles that go into these results.
  void sweep(const Tile& results) {
    Cursor corner = results.corner;
    const Values identity = emitter_.open_sweep(corner);
    const Size run = place();
    const Size total = run + state_count_;
    const auto for_all_states = [&](const Visit& visit) {
      for_states(builder_.integer(0), emitter_.index(state_count_, corner), corner, visit);
    };
    const auto with_runs = [&](ValueId condition, const Visit& visit) {
      if (has_runs()) builder_.branch(condition, [&] { for_all_states(visit); }, [] {});
    };
    const ValueId is_long = builder_.apply(
        LessEqual, {builder_.integer(kTilesPerRun), emitter_.index(tile_count_, corner)});

    for_all_states([&](Cursor& at) { store(identity, run, at); });
    with_runs(is_long, [&](Cursor& at) { store(identity, total, at); });
    std::vector<int> axes = kept_;
    axes.insert(axes.end(), reduced_.begin(), reduced_.end());
    reduce_tiles(
        reduced_, results, {builder_.integer(0)}, [&](const Values& seen, const Tile& tile) {
          for_pieces_of(tile, axes, [&](Cursor& piece) { take_in(piece); });
          const ValueId count = builder_.apply(Add, {seen.front(), builder_.integer(1)});
          const ValueId in_run = builder_.apply(And, {count, builder_.integer(kTilesPerRun - 1)});
          with_runs(builder_.apply(Equal, {in_run, builder_.integer(0)}), [&](Cursor& at) {
            store(combined(total, run, at), total, at);
            store(identity, run, at);
          });
          return Values{count};
        });
    with_runs(is_long, [&](Cursor& at) { store(combined(total, run, at), run, at); });
  }

  /// Combines the row's upper half with its lower one, until one vector or one line of results is
  /// left at its start.
  void fold_row(Cursor row) {
    std::uint64_t most = 1;
    for (const int axis : reduced_) {
      most *= axis == placement_.lane_axis ? (size(axis) - 1) / placement_.vector_lanes + 1
                                           : size(axis);
    }
    const ValueId first = emitter_.index(row_offset_, row);
    const ValueId line = emitter_.index(folded_count_, row);
    const Symbol distance = Symbol::axis(first_row_axis(nest_));
    const ValueId one = builder_.integer(1);
    builder_.loop(builder_.integer(0), builder_.integer(std::bit_width(most - 1)), 1,
                  {emitter_.index(floor_div(row_count_, folded_count_), row)},
                  [&](ValueId, const Values& lines) {
                    const ValueId upper = builder_.apply(ShiftRight, {lines.front(), one});
                    const ValueId lower = builder_.apply(Sub, {lines.front(), upper});
                    row.at[distance.id] = builder_.apply(Mul, {lower, line});
                    for_states(first, builder_.apply(Mul, {upper, line}), row, [&](Cursor& at) {
                      store(combined(place(), Size(place()) + distance, at), place(), at);
                    });
                    return Values{lower};
                  });
  }

  void finish_row(const Tile& tile, Cursor& row) {
    fold_row(row);
    const int lane_axis = placement_.lane_axis;
    if (nest_.axes[lane_axis].reduced) {
      Cursor vector = row;
      vector.lanes = placement_.vector_lanes;
      return emitter_.close_sweep(builder_.fold(combine_, load(row_offset_, vector), 1, 1), row);
    }
    const Size offset =
        row_offset_ + Symbol::axis(lane_axis) - Symbol::axis(corner_axis(lane_axis));
    for_tiles(emitter_, tile.ranges.at(lane_axis), placement_.vector_lanes, row,
              [&](Cursor& piece) { emitter_.close_sweep(load(offset, piece), piece); });
  }

  Emitter& emitter_;
  Builder& builder_;
  const Nest& nest_;
  const Placement& placement_;
  std::vector<int> kept_, reduced_;
  structured::Formula combine_;
  std::vector<std::pair<BufferId, DType>> parts_;
  Size row_offset_, offset_in_row_;
  Size state_count_ = 1;
  Size row_count_, folded_count_;  ///< a row's states, before and after its fold
  Size tile_count_ = 1;            ///< in a sweep
};

}  // namespace

Code build_in_pieces(const Loops& loops, const Placement& placement,
                     const Surroundings& surroundings) {
  const std::vector<int> grid = loop_order(loops);
  return build_function(loops, placement, grid, [&](Emitter& emitter) {
    PiecewiseNest(emitter, grid, surroundings).build();
  });
}

}  // namespace tilefold::tile
