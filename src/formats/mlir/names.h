#pragma once

#include "formats/mlir/syntax.h"

namespace tilefold::mlir {

/// Fills in the names of the inputs and outputs. `attributes` are those of the generic form.
void name_ports(Function& function, int input_count, int output_count,
                const Dictionary& attributes);

}  // namespace tilefold::mlir
