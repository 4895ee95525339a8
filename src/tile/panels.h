#pragma once

// What the rows of a product share is packed into panels, one for each tile of lanes, in the order
// that the sweep reads it. Constants are packed once, and anything else a block of panels at a
// time.

#include <vector>

#include "tile/loops.h"
#include "tile/nests.h"

namespace tilefold::tile {

/// This many tiles of rows each fetch their share of the next block of weights.
inline constexpr int kFetchingTiles = 8;

/// Where a cursor keeps the number of its tile of rows, which stops short of `kFetchingTiles`.
inline int tile_number_axis(const Nest& nest) { return first_row_axis(nest) + 1; }

/// How many steps of the sweep come before this one.
Size step_number(const Nest& nest);

class Panels {
 public:
  Panels(const Loops& loops, const Placement& placement, const Surroundings& surroundings);

  /// The kept axes along which the panels change, in an order that loops can take.
  const std::vector<int>& batch_axes() const { return batch_axes_; }
  /// Those along which they stay the same.
  const AxisSet& row_axes() const { return row_axes_; }
  const Size& block_lanes() const { return block_lanes_; }
  bool are_constant() const;

  /// Visits the tile of lanes of each panel.
  void for_each(Emitter& emitter, Range lanes, const Cursor& cursor, const Visit& visit) const;
  /// Packs a block of those that are not constant.
  void pack(Emitter& emitter, Range lanes, const Cursor& cursor) const;
  /// Gives the cursor their values at its step.
  void load(Emitter& emitter, Cursor& point) const;

 private:
  /// One value of the sweep.
  struct Packed {
    NodeId node = 0;
    BufferId buffer = 0;
    Size start;  ///< of the panel for the tile at the cursor
    bool is_constant = false;

    Size offset(const Nest& nest, int lanes) const { return start + step_number(nest) * lanes; }
  };

  bool is_constant(NodeId root, const Surroundings& surroundings) const;
  Size lane_tiles() const;
  Size panels_in_block(int bytes_per_lane, bool packs, const Target& target) const;
  Size panel_start(const Size& first_lane) const;
  Packed pack_once(NodeId node, const Surroundings& surroundings) const;
  std::vector<NodeId> sources(NodeId node) const;
  std::vector<int> as_one_run(NodeId load) const;
  void pack_run(Emitter& emitter, NodeId load, const Cursor& tile, const Visit& copy) const;
  void pack(Emitter& emitter, const Packed& packed, Range lanes, const Cursor& cursor) const;
  void fetch_weights(Emitter& emitter, const Packed& packed, Cursor& point) const;

  const Loops& loops_;
  const Nest& nest_;
  const Placement& placement_;
  std::vector<AxisSet> varies_;
  std::vector<int> reduced_, batch_axes_;
  AxisSet row_axes_;
  Size sweep_length_, block_lanes_;
  std::vector<Packed> values_;
};

}  // namespace tilefold::tile
