#pragma once

// Activation functions. NaN passes through all but the thresholds, which give 0 for it.

#include "graph/ops.h"

namespace tilefold::graph {

Value relu(Value value);
Value leaky_relu(Value value, Value slope);
Value thresholded_relu(Value value, double threshold);
/// Moves what is further than `threshold` from 0 towards it by `bias`; the rest becomes 0.
Value shrink(Value value, double threshold, double bias);
/// `scale * x` for positive x, else `scale * alpha * (exp(x / width) - 1)`.
Value elu(Value value, double alpha, double scale = 1, double width = 1);
Value sigmoid(Value value);
Value swish(Value value, double alpha);
Value hard_sigmoid(Value value, double slope, double offset);
Value hard_swish(Value value);
Value softplus(Value value);
Value softsign(Value value);
Value mish(Value value);
Value gelu(Value value);
Value gelu_tanh(Value value);

}  // namespace tilefold::graph
