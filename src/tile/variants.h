#pragma once

#include <vector>

#include "tile/placement.h"

namespace tilefold::tile {

/// One way to run a nest.
struct Choice {
  Shape guard;  ///< it applies if all of these are at least 0
  Placement placement;
  bool is_split = false;
  int key_bytes = 0;  ///< see `with_packed_keys`
};

/// The first that applies is to be taken; there are at most six. For given reduced extents they
/// all round alike, so a row's result does not depend on what else is in the batch.
std::vector<Choice> choose_variants(const fuse::Stage& stage, const std::vector<bool>& is_constant,
                                    const Target& target);

}  // namespace tilefold::tile
