#pragma once

#include <functional>

#include "fuse/rewrite.h"

namespace tilefold::fuse {

/// Adds a step that does `work` to each element of the buffer that `user` reads through `operand`.
/// Gives the same access to the result.
Access for_whole_operand(Access operand, const Nest& user, structured::Program& program,
                         const std::function<Expr(Nest& whole, Expr element)>& work);

/// Gives what a product computes from one operand alone, such as a widening or the subtraction of a
/// zero point, a nest of its own. In the sweep it would be done again for each use of an element.
/// Inlining brings it back where that is free.
void separate_work_on_operands(structured::Program& program);

}  // namespace tilefold::fuse
