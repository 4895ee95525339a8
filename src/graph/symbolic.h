#pragma once

#include <optional>
#include <vector>

#include "structured/program.h"

namespace tilefold::graph {

/// Runs a small program without inputs on size expressions in place of numbers, and gives the
/// elements of its output. It gives nothing where one of them is no size expression, or where a
/// comparison cannot be decided. It may add guesses that values fit their narrow types.
///
/// This is how the shape arithmetic of exported models vanishes: each op's lowering says what it
/// does to sizes too.
std::optional<std::vector<Size>> evaluate_symbolically(const structured::Program& program,
                                                       Facts& facts);

}  // namespace tilefold::graph
