#pragma once

#include <optional>
#include <vector>

#include "shape/size.h"

namespace tilefold {

/// `b - a`, unless the numbers in them are so large that proofs about it could overflow.
std::optional<Size> margin(const Size& a, const Size& b);

/// The symbols whose bounds `a <= b` narrows, with their new bounds. One may come more than once,
/// and its `least` exceeds its `most` if the inequality cannot hold.
std::vector<Symbol> narrowed_by(const Size& a, const Size& b);

}  // namespace tilefold
