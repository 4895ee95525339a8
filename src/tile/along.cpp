// The along placement. Full tiles go into a wide state and what is left of a row into a narrow one.
// At the end the two are folded into one lane.

#include <algorithm>

#include "support/containers.h"
#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {
namespace {

// A lane adds up at most this many elements before they join its total.
constexpr int kTilesPerLaneRun = 32;

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class RowSweep {
 public:
  RowSweep(Emitter& emitter, Cursor& row)
      : emitter_(emitter),
        builder_(emitter.builder()),
        placement_(emitter.placement()),
        row_(row),
        combine_(emitter.combination()),
        identity_(emitter.open_sweep(row)) {}

  void build() {
    std::vector<int> around = fuse::members(fuse::reduced_axes(emitter_.nest()));
    const bool in_order = around.back() == placement_.lane_axis;
    std::erase(around, placement_.lane_axis);
    const Update step = [&](const Values& state, Cursor& cursor) {
      return emitter_.step(state, cursor, in_order);
    };

    if (placement_.rows > 1 && !placement_.tiling) return build_narrow(step);

    const Values start = joined(wide_identity(), identity(placement_.vector_lanes));
    const Values both = in_runs(around, row_, start, [&](const Values& state, Cursor& cursor) {
      Range range{emitter_.begin(placement_.lane_axis), emitter_.end(placement_.lane_axis, cursor)};
      const Values full = full_tiles(range, cursor, wide(state), step);
      return joined(full, reduce_last_tiles(emitter_, range, placement_.vector_lanes, cursor,
                                            narrow(state), step));
    });
    emitter_.close_sweep(folded(both), row_);
  }

 private:
  /// Several short rows keep the processor as busy as a wide state does.
  void build_narrow(const Update& step) {
    const int lanes = placement_.vector_lanes;
    Range range{emitter_.begin(placement_.lane_axis), emitter_.end(placement_.lane_axis, row_)};
    Values state = reduce_full_tiles(emitter_, take_full_tiles(emitter_, range, lanes), lanes, row_,
                                     identity(lanes), step);
    state = reduce_last_tiles(emitter_, range, lanes, row_, state, step);
    emitter_.close_sweep(builder_.fold(combine_, state, row_.rows, 1), row_);
  }

  Values identity(int lanes) const {
    return mapped(identity_, [&](ValueId part) { return builder_.expand(part, row_.rows, lanes); });
  }
  Values wide_identity() const {
    if (!placement_.is_in_streams()) return identity(placement_.lanes());
    return mapped(identity_, [&](ValueId part) {
      return builder_.expand(part, placement_.vectors, placement_.vector_lanes);
    });
  }
  Values wide(const Values& both) const { return {both.begin(), both.begin() + length(identity_)}; }
  Values narrow(const Values& both) const { return {both.begin() + length(identity_), both.end()}; }

  Values full_tiles(Range& range, const Cursor& cursor, const Values& state,
                    const Update& step) const {
    Range full = take_full_tiles(emitter_, range, placement_.lanes());
    int lanes = placement_.lanes();
    Update tile = step;
    if (placement_.is_in_streams()) {
      lanes = placement_.vector_lanes;
      tile = in_streams(full, step);
    }
    const std::int64_t run_length = std::int64_t{kTilesPerLaneRun} * lanes;
    const Nest& nest = emitter_.nest();
    if (!fuse::order_matters(nest) ||
        is_at_most(nest.axes[placement_.lane_axis].extent, run_length))
      return reduce_full_tiles(emitter_, full, lanes, cursor, state, tile);
    return reduce_pieces(emitter_, full, run_length, state, [&](const Values& total, Range run) {
      return builder_.call(combine_, joined(total, reduce_full_tiles(emitter_, run, lanes, cursor,
                                                                     wide_identity(), tile)));
    });
  }

  /// Shortens the range to its first part, and gives the step that takes a vector from each part.
  Update in_streams(Range& range, const Update& step) const {
    using enum ScalarOp;
    const int parts = placement_.vectors;
    const ValueId length = builder_.apply(
        Div, {builder_.apply(Sub, {range.end, range.begin}), builder_.integer(parts)});
    const ValueId starts = builder_.apply(Mul, {builder_.iota({.rows = parts}), length});
    range.end = builder_.apply(Add, {range.begin, length});
    return [this, &step, parts, starts](const Values& state, Cursor& cursor) {
      ValueId& at = cursor.at[placement_.lane_axis];
      at = builder_.apply(Add, {at, starts});
      cursor.rows = parts;
      return step(state, cursor);
    };
  }

  /// Goes over the other reduced axes, in runs too, as the rows between them may be short.
  Values in_runs(std::span<const int> axes, const Cursor& cursor, const Values& start,
                 const Update& update) const {
    if (axes.empty() || !fuse::order_matters(emitter_.nest()))
      return reduce_points(emitter_, axes, cursor, start, update);
    const int axis = axes.front();
    const Values nothing = joined(wide_identity(), identity(placement_.vector_lanes));
    const auto sum = [&](const Values& a, const Values& b) {
      return joined(builder_.call(combine_, joined(wide(a), wide(b))),
                    builder_.call(combine_, joined(narrow(a), narrow(b))));
    };
    const auto one_point = [&](ValueId index, const Values& state) {
      Cursor inner = cursor;
      inner.at[axis] = index;
      return in_runs(axes.subspan(1), inner, state, update);
    };
    return reduce_pieces(emitter_, {emitter_.begin(axis), emitter_.end(axis, cursor)},
                         kTilesPerLaneRun, start, [&](const Values& total, Range run) {
                           return sum(total,
                                      builder_.loop(run.begin, run.end, 1, nothing, one_point));
                         });
  }

  Values folded(const Values& both) const {
    Values state = builder_.fold(combine_, wide(both), row_.rows, placement_.vector_lanes);
    if (narrow(both) != identity(placement_.vector_lanes))
      state = builder_.call(combine_, joined(state, narrow(both)));
    return builder_.fold(combine_, state, row_.rows, 1);
  }

  Emitter& emitter_;
  Builder& builder_;
  const Placement& placement_;
  Cursor& row_;
  structured::Formula combine_;
  Values identity_;
};

}  // namespace

Code build_along(const Loops& loops, const Placement& placement) {
  const std::vector<int> grid = loop_order(loops);
  std::vector<int> around = grid;
  std::erase(around, placement.row_axis);
  return build_function(loops, placement, grid, [&](Emitter& emitter) {
    const Visit sweep = [&](Cursor& rows) { RowSweep(emitter, rows).build(); };
    for_points(emitter, around, emitter.start(), [&](Cursor& cursor) {
      const int axis = placement.row_axis;
      if (placement.rows == 1) return sweep(cursor);
      const ValueId end = emitter.end(axis, cursor);
      for_row_tiles(emitter, {emitter.begin(axis), end}, end, placement.rows, cursor, sweep);
    });
  });
}

}  // namespace tilefold::tile
