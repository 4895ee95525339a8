#pragma once

#include <string>

#include "backend/cpu/machine.h"
#include "tile/ir.h"

namespace tilefold::cpu {

/// An LLVM module, as text, that defines `symbol` as a `runtime::Entry`.
std::string emit_llvm(const tile::Function& function, const Machine& machine,
                      const std::string& symbol);

}  // namespace tilefold::cpu
