#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "structured/program.h"

namespace tilefold::structured {

/// Runs a program with plain loops, as the reference for generated code. The caller has bound
/// `dims` and seen the checks pass. Float sums and products accumulate in float64.
std::vector<Tensor> evaluate(const Program& program, std::span<const Tensor> inputs,
                             std::span<const std::int64_t> dims, const Poll& poll = {});

std::vector<Scalar> evaluate(const Formula& formula, std::span<const Scalar> arguments);

}  // namespace tilefold::structured
