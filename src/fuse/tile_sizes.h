#pragma once

// What becomes of the user's tile shapes when nests are rewritten and fused.

#include <vector>

#include "fuse/analysis.h"

namespace tilefold::fuse {

/// Shares a tile's size between the two axes that its own has been split into.
void split_tile_size(Axis& outer, Axis& inner);

/// Settles the tiles of `merged`, a consumer that now does the work of `producer` at `point`, which
/// gives the producer's axes in terms of its own. A reduction keeps its tiles, or its lack of them.
/// Other work passes its own on to a consumer that has none and walks it element by element.
void inherit_tiles(Nest& merged, const Nest& producer, const std::vector<Size>& point);

}  // namespace tilefold::fuse
