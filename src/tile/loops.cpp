#include "tile/loops.h"

namespace tilefold::tile {
namespace {

using enum ScalarOp;

Update without_state(const Visit& visit) {
  return [&visit](const Values&, Cursor& cursor) {
    visit(cursor);
    return Values();
  };
}

/// Whether every range of the lane axis is made of whole tiles of this width.
bool divides_lane_axis(const Emitter& emitter, int lanes) {
  const int axis = emitter.placement().lane_axis;
  return !emitter.has_limit(axis) && exact_quotient(emitter.nest().axes[axis].extent, lanes);
}

}  // namespace

Values reduce_points(Emitter& emitter, std::span<const int> axes, const Cursor& cursor,
                     Values state, const Update& update) {
  Cursor inner = cursor;
  if (axes.empty()) return update(state, inner);
  const int axis = axes.front();
  return emitter.builder().loop(emitter.begin(axis), emitter.end(axis, cursor), 1, std::move(state),
                                [&](ValueId index, const Values& carried) {
                                  inner.at[axis] = index;
                                  return reduce_points(emitter, axes.subspan(1), inner, carried,
                                                       update);
                                });
}

void for_points(Emitter& emitter, std::span<const int> axes, const Cursor& cursor,
                const Visit& visit) {
  reduce_points(emitter, axes, cursor, {}, without_state(visit));
}

Range take_full_tiles(Emitter& emitter, Range& range, int lanes) {
  Builder& builder = emitter.builder();
  const ValueId begin = range.begin;
  range.begin = range.end;
  if (!divides_lane_axis(emitter, lanes)) {
    const ValueId whole =
        builder.apply(And, {builder.apply(Sub, {range.end, begin}), builder.integer(-lanes)});
    range.begin = builder.apply(Add, {begin, whole});
  }
  return {begin, range.begin};
}

Values reduce_full_tiles(Emitter& emitter, Range range, int lanes, const Cursor& cursor,
                         Values state, const Update& update) {
  return emitter.builder().loop(range.begin, range.end, lanes, std::move(state),
                                [&](ValueId index, const Values& carried) {
                                  Cursor inner = cursor;
                                  inner.at[emitter.placement().lane_axis] = index;
                                  inner.lanes = lanes;
                                  return update(carried, inner);
                                });
}

Values reduce_last_tiles(Emitter& emitter, Range range, int lanes, const Cursor& cursor,
                         Values state, const Update& update) {
  if (range.begin == range.end) return state;
  Builder& builder = emitter.builder();
  return builder.loop(
      range.begin, range.end, lanes, std::move(state), [&](ValueId index, const Values& carried) {
        Cursor inner = cursor;
        inner.at[emitter.placement().lane_axis] = index;
        inner.lanes = lanes;
        const ValueId valid =
            builder.apply(Min, {builder.apply(Sub, {range.end, index}), builder.integer(lanes)});
        if (!divides_lane_axis(emitter, lanes) && builder.known_integer(valid) != lanes)
          inner.valid_lanes = valid;
        return update(carried, inner);
      });
}

void for_tiles(Emitter& emitter, Range range, int last_lanes, const Cursor& cursor,
               const Visit& visit) {
  const Placement& placement = emitter.placement();
  if (!is_at_most(emitter.nest().axes[placement.lane_axis].extent, placement.lanes() - 1)) {
    reduce_full_tiles(emitter, take_full_tiles(emitter, range, placement.lanes()),
                      placement.lanes(), cursor, {}, without_state(visit));
  }
  reduce_last_tiles(emitter, range, last_lanes, cursor, {}, without_state(visit));
}

}  // namespace tilefold::tile
