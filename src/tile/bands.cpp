// The across placement down long columns.
//
// To take one tile down all rows would read as many streams as there are rows, and processors
// follow only a few. So the rows go in bands, each across a whole strip of columns, and the states
// wait in the cache between bands. Each column still takes its elements in order.

#include "support/containers.h"
#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {
namespace {

using enum ScalarOp;

class BandedNest {
 public:
  BandedNest(const Loops& loops, const Placement& placement, const Surroundings& surroundings)
      : loops_(loops),
        placement_(placement),
        reduced_(fuse::members(fuse::reduced_axes(loops.nest))) {
    for (const NodeId reducer : fuse::nodes_of<structured::Reducer>(loops.nest)) {
      for (const NodeId part : loops.nest.body[reducer].operands) {
        const DType type = loops.nest.body[part].type;
        parts_.emplace_back(
            surroundings.add_buffer(
                {.home = runtime::Buffer::Home::Workspace, .type = type, .count = kStripLanes}),
            type);
      }
    }
  }

  Code build() const {
    const int axis = placement_.lane_axis;
    std::vector<int> around = loop_order(loops_);
    std::erase(around, axis);
    std::vector<int> grid = around;
    grid.push_back(axis);
    return build_function(loops_, placement_, grid, [&](Emitter& emitter) {
      for_points(emitter, around, emitter.start(), [&](Cursor& cursor) {
        for_pieces(emitter, {emitter.begin(axis), emitter.end(axis, cursor)}, kStripLanes,
                   [&](Range lanes) { one_strip(emitter, lanes, cursor); });
      });
    });
  }

 private:
  Size state_offset() const {
    return Size(Symbol::axis(placement_.lane_axis)) - Symbol::axis(first_lane_axis(loops_.nest));
  }

  Values load_state(Emitter& emitter, Cursor& tile) const {
    return mapped(parts_, [&](const auto& part) {
      return emitter.load(part.first, part.second, state_offset(), tile.lanes, tile);
    });
  }

  void store_state(Emitter& emitter, const Values& state, Cursor tile) const {
    tile.valid_lanes.reset();
    for (int part = 0; part < length(state); ++part)
      emitter.store(parts_[part].first, state[part], state_offset(), 1, tile);
  }

  void one_strip(Emitter& emitter, Range lanes, Cursor cursor) const {
    cursor.at[first_lane_axis(loops_.nest)] = lanes.begin;
    const auto for_vectors = [&](const Visit& visit) {
      for_tiles(emitter, lanes, placement_.vector_lanes, cursor, visit);
    };
    for_vectors([&](Cursor& tile) { store_state(emitter, emitter.open_sweep(tile), tile); });
    const int down = reduced_.back();
    for_points(emitter, std::span(reduced_).first(reduced_.size() - 1), cursor, [&](Cursor& outer) {
      for_pieces(emitter, {emitter.begin(down), emitter.end(down, outer)}, kBandRows,
                 [&](Range rows) {
                   for_tiles(emitter, lanes, placement_.vector_lanes, outer,
                             [&](Cursor& tile) { one_tile(emitter, rows, tile); });
                 });
    });
    for_vectors([&](Cursor& tile) { emitter.close_sweep(load_state(emitter, tile), tile); });
  }

  void one_tile(Emitter& emitter, Range rows, Cursor& tile) const {
    emitter.open_sweep(tile);
    const Values before = load_state(emitter, tile);
    const Values state = emitter.builder().loop(
        rows.begin, rows.end, 1, before, [&](ValueId row, const Values& carried) {
          Cursor point = tile;
          point.at[reduced_.back()] = row;
          point.at[first_row_axis(loops_.nest)] = rows.begin;
          return emitter.step(carried, point, true);
        });
    store_state(emitter, emitter.in_working_lanes(state, before, tile), tile);
  }

  const Loops& loops_;
  const Placement& placement_;
  std::vector<int> reduced_;
  std::vector<std::pair<BufferId, DType>> parts_;
};

}  // namespace

Code build_in_bands(const Loops& loops, const Placement& placement,
                    const Surroundings& surroundings) {
  return BandedNest(loops, placement, surroundings).build();
}

}  // namespace tilefold::tile
