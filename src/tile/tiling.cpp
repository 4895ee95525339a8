#include "tile/tiling.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "shape/integers.h"
#include "support/containers.h"

namespace tilefold::tile {
namespace {

using fuse::members;
using Kind = Placement::Kind;

// A tile in registers is spelled out, so this bounds the time that it takes to compile.
constexpr double kMostCyclesInRegisters = 256;
// A split's chunk has this many tiles to pay for its fold, unless that makes it too long to share.
constexpr std::int64_t kTilesPerChunk = 32;
constexpr std::int64_t kLongChunk = std::int64_t{1} << 16;
// A product's chunks are no shorter, as each leaves a whole result to merge, and no longer, as each
// is one running sum.
constexpr std::int64_t kLeastProductChunk = 256;
constexpr std::int64_t kMostProductChunk = 4096;

class Tiler {
 public:
  Tiler(const fuse::Stage& stage, const Place& place, const Target& target)
      : stage_(stage), nest_(stage.nest), place_(place), target_(target) {
    for (const NodeId id : fuse::nodes_of<structured::Reducer>(nest_))
      state_parts_ += length(nest_.body[id].operands);
    // A tile of states takes a reduced axis's elements out of order.
    const bool is_ordered = fuse::is_ordered(nest_);
    for (int axis = 0; axis < length(nest_.axes); ++axis) {
      sizes_.push_back(is_ordered && is_reduced(axis) ? 0 : nest_.axes[axis].tile);
      tiled_[axis] = sizes_.back() > 0;
    }
  }

  std::optional<Placement> run() const {
    if (tiled_.none()) return std::nullopt;
    const std::vector<Placement> candidates = mapped(members(tiled_), [&](int axis) {
      return place_({.no_lanes = ~tiled_, .lane_axis = axis});
    });
    const Placement best = std::ranges::min(candidates, {}, [&](const Placement& candidate) {
      return std::tuple(candidate.kind != Kind::Outer,
                        candidate.cycles_per_element / share_of_lanes(candidate));
    });

    Placement placement = best;
    placement.tiling = {.sizes = sizes_, .misfit = misfit(best)};
    placement.vector_lanes = static_cast<int>(
        std::min<std::uint64_t>(best.vector_lanes, std::bit_ceil<std::uint64_t>(width(best))));
    placement.cycles_per_element /= share_of_lanes(best);
    if (best.kind == Kind::Outer) return as_product(std::move(placement), best);
    // The lanes may have had to leave the axis that suits them.
    if (const Placement free = place_({.no_lanes = ~tiled_}); !placement.tiling->misfit)
      placement.tiling->misfit = misfit(free);
    return on_one_axis(std::move(placement));
  }

 private:
  std::int64_t width(const Placement& placement) const { return sizes_[placement.lane_axis]; }

  double share_of_lanes(const Placement& placement) const {
    return static_cast<double>(width(placement)) /
           static_cast<double>(round_up(width(placement), placement.vector_lanes));
  }

  std::optional<Tiling::Misfit> misfit(const Placement& placement) const {
    if (width(placement) % placement.vector_lanes == 0) return std::nullopt;
    return Tiling::Misfit{width(placement), placement.vector_lanes};
  }

  /// How many elements of a tile go into one result.
  std::int64_t depth() const {
    std::int64_t elements = 1;
    for (const int axis : members(tiled_ & fuse::reduced_axes(nest_))) elements *= sizes_[axis];
    return elements;
  }

  /// Along and across hold the tile in registers if they can. Otherwise they take it in pieces.
  Placement on_one_axis(Placement placement) const {
    const std::int64_t vectors = width(placement) / placement.vector_lanes;
    placement.vectors = static_cast<int>(
        std::clamp<std::int64_t>(vectors, 1, std::int64_t{placement.vectors} * placement.rows));
    placement.rows = 1;
    placement.row_axis = -1;
    placement.is_banded = false;
    placement.chunk_elements =
        round_up(std::max(placement.chunk_elements, std::min(kTilesPerChunk * depth(), kLongChunk)),
                 depth());

    std::vector<int> others = members(AxisSet(tiled_).reset(placement.lane_axis));
    std::erase_if(others, [&](int axis) { return sizes_[axis] == 1; });
    // Across has no rows, and leaves it to a split to keep a sum short, which a stream has not.
    const bool has_form =
        placement.kind == Kind::Along
            ? others.empty() || (others.size() == 1 && !is_reduced(others[0]))
            : others.empty() && !(stage_.is_streamed() && fuse::order_matters(nest_));
    const std::int64_t rows = others.empty() ? 1 : sizes_[others[0]];
    const std::int64_t elements = rows * width(placement);
    if (!has_form || width(placement) % placement.vector_lanes != 0 ||
        rows * vectors * std::max(1, state_parts_) > target_.vector_registers ||
        static_cast<double>(elements) * placement.cycles_per_element > kMostCyclesInRegisters) {
      return placement;
    }
    placement.tiling->is_in_registers = true;
    placement.vectors = static_cast<int>(vectors);
    placement.rows = static_cast<int>(rows);
    placement.row_axis = others.empty() ? -1 : others[0];
    return placement;
  }

  bool is_reduced(int axis) const { return nest_.axes[axis].reduced; }

  /// A panel is whole vectors wide, so the tile grows to the next one.
  Placement as_product(Placement placement, const Placement& usual) const {
    Tiling& tiling = *placement.tiling;
    const std::int64_t height = sizes_[placement.row_axis];
    const std::int64_t vectors = ceiling_quotient(width(placement), placement.vector_lanes);
    tiling.sizes[placement.lane_axis] = vectors * placement.vector_lanes;
    tiling.is_in_registers = height <= most_rows(vectors);
    placement.vectors = static_cast<int>(tiling.is_in_registers ? vectors : piece_of(vectors));
    placement.rows = static_cast<int>(
        tiling.is_in_registers ? height : std::min(height, rows_of_piece(placement.vectors)));

    placement.chunk_elements = depth() < kLeastProductChunk
                                   ? round_up(usual.chunk_elements, depth())
                                   : std::min(depth(), kMostProductChunk);
    if (depth() == 1 || (depth() >= placement.chunk_elements && !stage_.is_streamed())) {
      for (const int axis : members(fuse::reduced_axes(nest_))) tiling.sizes[axis] = 0;
    }
    return placement;
  }

  /// Beside the states, the registers hold one step's vectors and one row's element.
  std::int64_t most_rows(std::int64_t vectors) const {
    return (target_.vector_registers - vectors - 1) / (vectors * std::max(1, state_parts_));
  }

  std::int64_t rows_of_piece(std::int64_t vectors) const {
    constexpr std::int64_t kMostRows = 8;
    return std::clamp<std::int64_t>(most_rows(vectors), 1, kMostRows);
  }

  /// The divisor of a tile's vectors whose piece does most work for each load.
  std::int64_t piece_of(std::int64_t vectors) const {
    const auto reuse = [&](std::int64_t count) {
      const std::int64_t rows = rows_of_piece(count);
      return static_cast<double>(rows * count) / static_cast<double>(rows + count);
    };
    std::int64_t best = 1;
    for (std::int64_t count = 2; most_rows(count) > 0; ++count) {
      if (vectors % count == 0 && reuse(count) > reuse(best)) best = count;
    }
    return best;
  }

  const fuse::Stage& stage_;
  const Nest& nest_;
  const Place& place_;
  const Target& target_;
  AxisSet tiled_;
  std::vector<std::int64_t> sizes_;
  int state_parts_ = 0;
};

}  // namespace

std::optional<Placement> place_in_tiles(const fuse::Stage& stage, const Place& place,
                                        const Target& target) {
  return Tiler(stage, place, target).run();
}

}  // namespace tilefold::tile
