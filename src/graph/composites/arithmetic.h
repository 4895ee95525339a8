#pragma once

// Composites are functions over graph/ops.h that every front end shares. These work element by
// element.

#include "graph/ops.h"

namespace tilefold::graph {

/// `value` in the type that arithmetic on it is done in: float32 for the half types.
Value widen(Value value);
/// Like `widen`, for formulas that mean nothing on other types than floats.
Value widen_float(Value value);
/// Like `widen`, but integers become float64.
Value to_real(Value value);
/// `size` as a tensor of rank 0.
Value size_value(Graph& graph, const Size& size, DType type = DType::Int64);

Value less(Value a, Value b);
Value less_equal(Value a, Value b);
Value equal(Value a, Value b);
Value minimum(Value a, Value b);
Value maximum(Value a, Value b);
Value clamp(Value value, Value low, Value high);
Value abs(Value value);
Value exp(Value value);
Value log(Value value);
Value sqrt(Value value);
Value reciprocal(Value value);
Value sign(Value value);  ///< NaN for NaN
Value is_nan(Value value);
Value is_finite(Value value);
/// The result has the type of `base`; `exponent` may have any.
Value power(Value base, Value exponent);
/// Integer division that rounds down, by a positive `divisor`.
Value floor_divide(Value value, Value divisor);

}  // namespace tilefold::graph
