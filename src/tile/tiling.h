#pragma once

// Placing a nest whose tile shape the user has chosen.

#include <functional>
#include <optional>

#include "tile/placement.h"

namespace tilefold::tile {

/// The cost model's choice for the stage's nest under these rules.
using Place = std::function<Placement(const PlacementRules&)>;

/// The placement that works in the nest's tiles. Nothing if it has none, or has them only along
/// axes that must be reduced in order.
std::optional<Placement> place_in_tiles(const fuse::Stage& stage, const Place& place,
                                        const Target& target);

}  // namespace tilefold::tile
