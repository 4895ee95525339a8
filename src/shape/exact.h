#pragma once

// Divisions that are known to leave no remainder. They are how an expression carries divisibility:
// a multiple of 16 stands as 16*(n/16), which `exact_quotient` divides by 8 with no facts at hand.

#include <optional>
#include <utility>

#include "shape/size.h"

namespace tilefold {

/// `a / b`, for a `b` that is known to be positive and to divide `a`.
Size exact_div(const Size& a, const Size& b);

/// The same value with exact divisions multiplied out where they can be: 32*(n/16) becomes 2*n.
Size cancelled(const Size& size);

/// A positive multiplier after which the exact divisions among the terms of `size` all cancel.
Size denominator(const Size& size);

/// Given that `b` divides `a`, a factor of `a` and a value for it that shows as much.
std::optional<std::pair<Factor, Size>> solve_divisible(const Size& a, const Size& b);

}  // namespace tilefold
