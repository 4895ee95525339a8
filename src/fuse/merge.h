#pragma once

// The ways to make one nest of two. Whether to is decided elsewhere.

#include <optional>

#include "fuse/analysis.h"

namespace tilefold::fuse {

/// What becomes of a value once its consumer computes it.
enum class Sharing : std::uint8_t {
  Private,   ///< nothing else sees it, so a half-precision value may stay wide
  Repeated,  ///< others compute it too, and all must round alike
  Stored,    ///< the consumer also stores it, for others to load
};

/// `consumer`, computing what it loaded from `producer`. The producer has one store, which covers
/// its buffer. If it has a sweep or is to be stored, the consumer loads each element exactly once,
/// and only one of the two has a sweep. Nothing where the two views of the buffer do not line up.
std::optional<Nest> inline_producer(const Nest& consumer, const Nest& producer, Sharing sharing);

/// One nest that does the work of two that both walk all of `shared`, if they walk it alike. The
/// second may use what the first stores at the same point, but a reduction's result only in its
/// epilogue.
std::optional<Nest> merge_siblings(const Nest& first, const Nest& second, BufferId shared);

}  // namespace tilefold::fuse
