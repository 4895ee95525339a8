#pragma once

#include <cstdint>

namespace tilefold::routines {

/// Where an element lies in a piece of a row.
using Place = std::uint32_t;

/// Sorts `places` by their signed `keys`, the greatest first and ties in their order. Overwrites
/// all four arrays, and returns the one that holds the result.
template <typename Key>
const Place* radix_sort(Key* keys, Place* places, Key* spare_keys, Place* spare_places,
                        std::int64_t count);

}  // namespace tilefold::routines
