#pragma once

// The inner loops of top-k, which are compiled once for each set of instructions.

#include <cstdint>

#include "routines/top_k.h"

namespace tilefold::routines {

/// An input [outer, length, inner] and its outputs [outer, k, inner]. Row r is the one at
/// [r / inner, :, r % inner].
struct Rows {
  const void* elements;
  void* values;
  std::int64_t* indices;
  std::int64_t length, inner, k;

  /// Where a row starts in a tensor whose middle axis has `size` elements.
  std::int64_t start(std::int64_t row, std::int64_t size) const {
    return row / inner * size * inner + row % inner;
  }
};

/// An index into a short row fits the narrowest lane.
constexpr std::int64_t kLongestShortRow = 256;

struct Selectors {
  Offer offer;
  /// Does the rows from `begin` to `end`, at a cost of length times k for each.
  void (*short_rows)(const Rows& rows, std::int64_t begin, std::int64_t end);
};

namespace baseline {
Selectors selectors(DType type, bool largest);
}
namespace avx2 {
Selectors selectors(DType type, bool largest);
}

}  // namespace tilefold::routines
