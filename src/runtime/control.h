#pragma once

// Runs branches and loops.

#include "runtime/execute.h"

namespace tilefold::runtime {

void run_control(const BoundControl& control, Bases bases, const Context& context);
void run_scope(const BoundScope& scope, Bases bases, const Context& context);

}  // namespace tilefold::runtime
