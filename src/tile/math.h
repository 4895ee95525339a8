#pragma once

#include <optional>
#include <span>

#include "structured/body.h"

namespace tilefold::tile {

/// A math function as polynomials and bit operations that vectorise, if there is such a form for
/// this op and type. Back ends call the C library for the rest.
std::optional<structured::Expr> expand_math(ScalarOp op,
                                            std::span<const structured::Expr> operands);

}  // namespace tilefold::tile
