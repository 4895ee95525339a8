#pragma once

#include "runtime/execute.h"

namespace tilefold::runtime {

/// For a For or a With.
void run_scope(const BoundScope& scope, Bases bases, const Context& context);

}  // namespace tilefold::runtime
