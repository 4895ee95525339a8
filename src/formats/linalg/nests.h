#pragma once

#include "formats/linalg/buffers.h"

namespace tilefold::linalg {

/// Adds the ops for a nest that has one store and at most one reducer.
void print_nest(Block& block, Buffers& buffers, const structured::Nest& nest);

}  // namespace tilefold::linalg
