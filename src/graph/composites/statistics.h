#pragma once

// Reductions made of several steps, and the normalisations built on them. Axes count from the
// front. Each is spelled as its formula reads, which is what the fuser looks for.

#include "graph/ops.h"

namespace tilefold::graph {

Value sum(Value value, const Axes& axes, bool keepdims);
/// For integers it truncates.
Value mean(Value value, const Axes& axes, bool keepdims);
Value sum_of_squares(Value value, const Axes& axes, bool keepdims);
Value l1_norm(Value value, const Axes& axes, bool keepdims);
Value l2_norm(Value value, const Axes& axes, bool keepdims);
Value lp_norm(Value value, double p, const Axes& axes, bool keepdims);
Value log_sum(Value value, const Axes& axes, bool keepdims);
Value log_sum_exp(Value value, const Axes& axes, bool keepdims);

/// The logarithm. Where `value` is the denominator of a spelled-out softmax, it is as precise as
/// `log_softmax`, in which a log-probability near 0 does not become 0.
Value precise_log(Value value);

Value softmax(Value value, const Axes& axes);
Value log_softmax(Value value, const Axes& axes);
/// 1 at the first maximum over `axes`, which ascend, and 0 elsewhere.
Value hardmax(Value value, const Axes& axes);

/// These are float32 for the half types, and keep the reduced axes.
struct Moments {
  Value mean;
  Value deviations;  ///< each element less the mean
  Value variance;
};
Moments moments(Value value, const Axes& axes);
/// `1 / sqrt(variance + epsilon)`
Value inverse_deviation(Value variance, double epsilon);
/// Mean 0 and variance 1 over `axes`. Like the next two, it gives float32 for the half types.
Value standardize(Value value, const Axes& axes, double epsilon);
/// Standardises [n, c, ...] over each group of channels and the axes that follow.
Value standardize_groups(Value value, const Size& groups, double epsilon);
Value rms_normalize(Value value, const Axes& axes, double epsilon);
/// Divides by the norm, unless that is 0.
Value lp_normalize(Value value, double p, const Axes& axes);

}  // namespace tilefold::graph
