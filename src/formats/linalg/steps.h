#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/linalg/tensors.h"
#include "structured/program.h"

namespace tilefold::linalg {

/// Adds the program's checks and steps to `block`, and returns its outputs. A program that cannot
/// pass its checks may have none. `dim_names` are for the checks' messages.
std::vector<TensorValue> print_steps(Block& block, const structured::Program& program,
                                     const std::vector<TensorValue>& inputs,
                                     std::span<const std::string> dim_names);

}  // namespace tilefold::linalg
