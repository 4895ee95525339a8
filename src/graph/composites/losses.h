#pragma once

#include "graph/ops.h"

namespace tilefold::graph {

enum class LossReduction : std::uint8_t { None, Sum, Mean };

/// For `log_probabilities` [n, classes, ...] and `labels` [n, ...], minus each label's entry, times
/// its class's weight. A label equal to `ignored` has no loss and no weight in the mean. The result
/// is float32 for the half types.
Value negative_log_likelihood(Value log_probabilities, Value labels, std::optional<Value> weights,
                              std::optional<std::int64_t> ignored, LossReduction reduction);

}  // namespace tilefold::graph
