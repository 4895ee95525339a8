#pragma once

#include <string>
#include <vector>

#include "backend/cpu/machine.h"
#include "deploy/image.h"
#include "driver/compiled_model.h"

namespace tilefold {

/// All that any call of a model may run.
struct WholeModel {
  Image image;
  std::vector<tile::Function> functions;  ///< all different
};

/// A model whose structure depends on what a call passes is an Error that names those inputs.
WholeModel compile_whole(const CompiledModel& model, const cpu::Machine& machine);

}  // namespace tilefold
