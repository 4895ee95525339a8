#pragma once

#include <string>

#include "structured/program.h"

namespace tilefold::linalg {

/// MLIR text with one function, @main, that computes the program in Linalg on tensors. The program
/// must be as the graph lowers it, not yet fused. Throws an Error that names all the user's nodes
/// that are no loop nests.
std::string print(const structured::Program& program);

}  // namespace tilefold::linalg
