#pragma once

#include "structured/program.h"

namespace tilefold::tile {

/// Whether the nest has an arg-reduction of integers that take at most half of such a key.
bool has_keys(const structured::Nest& nest, int key_bytes);

/// Packs the value and the index of each such arg-reduction into the two halves of a key, so that
/// it becomes a plain min or max. The indices must fit.
structured::Nest with_packed_keys(const structured::Nest& nest, int key_bytes);

}  // namespace tilefold::tile
