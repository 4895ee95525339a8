#pragma once

#include "structured/program.h"

namespace tilefold::tile {

/// Packs the value and index of each arg-reduction over 8- or 16-bit integers into one 32-bit key,
/// so that it becomes a plain min or max. The sweep has at most 2^16 elements, as any
/// has that is not split.
structured::Nest with_packed_keys(const structured::Nest& nest);

}  // namespace tilefold::tile
