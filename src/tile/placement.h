#pragma once

// Where a nest's lanes go, and the shape of its tiles. These are the scheduler's heuristics.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuse/kernels.h"
#include "tile/strides.h"
#include "tile/target.h"

namespace tilefold::tile {

/// A place in a buffer that moves along with the lanes, to be fetched into the cache.
struct Lookahead {
  BufferId buffer = 0;
  DType type = DType::Float32;
  Size offset;
  int elements_per_lane = 1;
  /// For a gather: the load of its index, which is taken from further on in its own buffer.
  std::optional<NodeId> index;
};

/// Long columns are walked a band of rows at a time, across a strip of lanes.
inline constexpr int kBandRows = 8;
inline constexpr int kStripLanes = 2048;

/// What a placement keeps in a cursor after the nest's axes: where its block of lanes starts, and
/// where its tile or band of rows does.
inline int first_lane_axis(const Nest& nest) { return static_cast<int>(nest.axes.size()); }
inline int first_row_axis(const Nest& nest) { return first_lane_axis(nest) + 1; }

/// With fewer states than this, a multiply-add would wait for the one before it.
inline constexpr int kLeastStates = 8;

/// A product's lanes that fill no whole tile go in narrower ones, so that fewer are idle.
inline int last_panel_vectors(int vectors, int rows) {
  return vectors % 2 == 0 && vectors / 2 * rows >= kLeastStates ? vectors / 2 : vectors;
}

/// How a placement follows the user's tile shape.
struct Tiling {
  /// A size that is not a whole number of vectors.
  struct Misfit {
    std::int64_t size = 0;
    int vector_lanes = 0;
  };
  std::vector<std::int64_t> sizes;  ///< by axis; 0 where there is none
  bool is_in_registers = false;     ///< if not, the placement's own tile is one piece of it
  std::optional<Misfit> misfit;
};

struct Placement {
  enum class Kind : std::uint8_t {
    Along,   ///< lanes on a reduced axis, folded at the end
    Across,  ///< lanes on a kept axis, if there is one
    Outer,   ///< lanes on one kept axis and rows on another, with operands packed into panels
  };
  Kind kind = Kind::Across;
  int lane_axis = -1;
  int row_axis = -1;
  AxisSet outer_row_axes;  ///< all that a product's tile takes its rows from, as if they were one
  int vector_lanes = 1;
  int vectors = 1;  ///< side by side in a full tile
  int rows = 1;
  bool is_strided = false;  ///< whether the lanes are far apart in an operand
  bool is_banded = false;
  bool is_unrolled = false;  ///< whether a trip of the innermost loop takes several steps
  /// Whether the loads `with_long_steps` have rows that are neighbours, so that a tile's rows of
  /// each are copied once for a block of panels. They are not listed, as a split renumbers the
  /// nodes.
  bool packs_rows = false;
  /// How many elements a chunk has if the reduction is split. It is fixed, so that the number of
  /// threads cannot change the rounding.
  std::int64_t chunk_elements = 1;
  std::vector<Lookahead> lookaheads;
  std::map<BufferId, Size> bypasses;  ///< for some outputs, 1 where stores go past the caches
  double cycles_per_element = 1;      ///< a rough estimate
  std::optional<Tiling> tiling;

  std::int64_t tile_size(int axis) const {
    return tiling && axis < std::ssize(tiling->sizes) ? tiling->sizes[axis] : 0;
  }
  bool is_in_pieces() const { return tiling && !tiling->is_in_registers; }
  int lanes() const { return vector_lanes * vectors; }
  /// Whether each of a tile's vectors walks a part of the row by itself, as a row of the tile.
  bool is_in_streams() const { return kind == Kind::Along && row_axis == lane_axis; }
};

/// An axis whose extent is unknown, but at most `most`.
struct ShortAxis {
  int axis = 0;
  std::int64_t most = 0;
};

struct PlacementRules {
  AxisSet no_lanes;  ///< axes that may take neither lanes nor rows
  std::optional<ShortAxis> short_axis;
  std::optional<int> lane_axis;  ///< the only one that may take lanes
};

Placement place(const Nest& nest, const std::vector<bool>& is_constant, const Target& target,
                const PlacementRules& rules = {});

/// The placement for the chunks of a split. Where memory is the limit, it reads several streams,
/// unless a vector is a whole line, so that one stream has enough lines on their way.
Placement for_long_rows(Placement placement, const Nest& nest, const Target& target);

/// Extents up to which the placement's lane axis may be too short for it, the longest first.
std::vector<std::int64_t> short_extents(const Placement& placement);

std::string to_string(const Placement& placement);

}  // namespace tilefold::tile
