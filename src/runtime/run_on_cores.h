#pragma once

#include "runtime/execute.h"

namespace tilefold::runtime {

/// Hands the launch's blocks to the threads, which call the generated code on each.
void run_on_cores(const Launch& launch, Bases bases, Dims dims);

}  // namespace tilefold::runtime
