#pragma once

// Top-k of a row that arrives in pieces, for kernels that never store the row.

#include <cstdint>

#include "tilefold/tensor.h"

namespace tilefold::routines {

/// Up to this k, an `Offer` neither allocates nor throws.
constexpr std::int64_t kMostKeptWithoutAllocating = 256;

/// `values` and `indices` (k each, contiguous, best first) hold the best min(k, begin) of a row's
/// elements before `begin`. Takes in those from `begin` to `end`; `elements` points at element
/// `begin`. Ties go to the lower index and NaN ranks highest, however the row is cut. Runs on the
/// caller's thread, which must have the default floating-point modes.
using Offer = void (*)(const void* elements, std::int64_t begin, std::int64_t end, std::int64_t k,
                       void* values, std::int64_t* indices);

Offer offer_function(DType type, bool largest);

}  // namespace tilefold::routines
