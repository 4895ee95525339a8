#pragma once

#include <vector>

#include "backend/cpu/writer.h"
#include "structured/scalar_op.h"

namespace tilefold::cpu {

/// Writes a scalar op on vectors. It is one that `tile::legalize` leaves to back ends.
Vector write_op(Writer& out, ScalarOp op, DType result, const std::vector<Vector>& operands);

}  // namespace tilefold::cpu
