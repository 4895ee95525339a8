#pragma once

// Reducers as the outputs and the body of one linalg.generic.

#include <vector>

#include "formats/linalg/generic.h"

namespace tilefold::linalg {

/// Whether the reducer's value is one of its elements, so that a half type needs no widening.
bool selects_element(const structured::Reducer& reducer);

/// Finishes `sweep` by reducing `next`, which has a value for each part of the state, over its
/// reduced axes. Returns the parts of the final state.
std::vector<TensorValue> reduce(Block& block, Generic& sweep, const structured::Reducer& reducer,
                                const std::vector<Value>& next);

}  // namespace tilefold::linalg
