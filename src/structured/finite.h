#pragma once

#include "structured/program.h"

namespace tilefold::structured {

/// Takes the user's word that no NaN or infinity occurs: minima and maxima stop looking for NaN,
/// and their reducers start from the largest finite values. Runs before fusion.
void assume_finite(Program& program);

}  // namespace tilefold::structured
