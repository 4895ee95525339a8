#pragma once

// Where a nest's lanes go, and the shape of its tiles. These are the scheduler's heuristics.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuse/analysis.h"
#include "tile/target.h"

namespace tilefold::tile {

using fuse::AxisSet;
using structured::BufferId;
using structured::Nest;
using structured::NodeId;

/// A nest as it is scheduled. A split gives it axes that count chunks, and the last chunk is short.
struct Loops {
  Nest nest;
  /// For each axis, where it ends if that is before its extent, in terms of the chunk axes.
  std::vector<std::optional<Size>> limits;
  AxisSet chunk_axes;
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
  int vector_lanes = 1;
  int vectors = 1;  ///< side by side in a full tile
  int rows = 1;
  /// How many elements a chunk has if the reduction is split. It is fixed, so that the number of
  /// threads cannot change the rounding.
  std::int64_t chunk_elements = 1;
  std::map<BufferId, Size> prefetch;  ///< see `prefetch_distances`
  double cycles_per_element = 1;      ///< a rough estimate

  int lanes() const { return vector_lanes * vectors; }
};

/// An axis whose extent is unknown, but at most `most`.
struct ShortAxis {
  int axis = 0;
  std::int64_t most = 0;
};

struct PlacementRules {
  AxisSet no_lanes;  ///< axes that may take neither lanes nor rows
  std::optional<ShortAxis> short_axis;
};

Placement place(const Nest& nest, const std::vector<bool>& is_constant, const Target& target,
                const PlacementRules& rules = {});

/// Whether the order of the sweep can change the rounding.
bool order_matters(const Nest& nest);

/// The extent up to which the placement's lane axis is too short for it.
std::int64_t short_extent(const Placement& placement);

/// `axes`, from the one with the longest strides to the one with the shortest.
std::vector<int> by_stride(const Nest& nest, const AxisSet& axes);

/// How far an access moves for a step along `axis`; nothing if that is not the same for each step.
std::optional<Size> stride_along(const structured::Access& access, int axis,
                                 const std::vector<AxisSet>& varies);

std::string to_string(const Placement& placement);

}  // namespace tilefold::tile
