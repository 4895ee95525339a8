#pragma once

#include <optional>

#include "structured/body.h"

namespace tilefold::tile {

/// An op that back ends need not have, as a formula of ops that they do: math functions, the
/// floored remainder, and every cast of a half type but those between float16 and float32.
std::optional<structured::Formula> legalize(ScalarOp op, DType operand, DType result);

}  // namespace tilefold::tile
