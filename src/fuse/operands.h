#pragma once

#include "structured/program.h"

namespace tilefold::fuse {

/// Gives what a product computes from one operand alone, such as a widening or the subtraction of a
/// zero point, a nest of its own. In the sweep it would be done again for each use of an element.
/// Inlining brings it back where that is free.
void separate_work_on_operands(structured::Program& program);

}  // namespace tilefold::fuse
