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

/// How much code a stage is worth.
enum class Effort : std::uint8_t {
  Least,   ///< it has little to do beside the rest of the program
  Shared,  ///< its kernel's other stages bring variants of their own
  Full,
};

/// The first that applies is to be taken; there are at most five. For given reduced extents they
/// all round alike, so a row's result does not depend on what else is in the batch.
std::vector<Choice> choose_variants(const fuse::Stage& stage, Effort effort,
                                    const std::vector<bool>& is_constant, const Target& target);

}  // namespace tilefold::tile
