#pragma once

#include <vector>

#include "shape/size.h"

namespace tilefold {

/// How far an index into an axis of `size` moves with each step along the axis that it is broadcast
/// to: 0 if the size is 1, and otherwise 1.
Size broadcast_stride(const Size& size);

/// Removes from a product each broadcast stride that is 1 wherever another of them is. Fusing a
/// chain of broadcasts would otherwise give an operand's index a factor for each link.
void drop_implied_strides(std::vector<Factor>& factors);

}  // namespace tilefold
