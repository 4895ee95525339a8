#pragma once

#include "formats/linalg/buffers.h"

namespace tilefold::linalg {

/// Adds the ops for a nest that has not been fused: it has at most one reducer, and its stores
/// fill the same box.
void print_nest(Block& block, Buffers& buffers, const structured::Nest& nest);

}  // namespace tilefold::linalg
