#pragma once

#include <span>
#include <string_view>

#include "shape/facts.h"

namespace tilefold {

/// Requires what a user's text, such as "1 <= batch <= 64" or "d % 16 == 0", says of the named
/// `axes`. If it uses a name that several axes have, they must be equal too. Text that is malformed
/// or uses an unknown name is an Error.
void assume(Facts& facts, std::string_view text, std::span<const NamedSize> axes);

}  // namespace tilefold
