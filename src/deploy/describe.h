#pragma once

// What users are told about a model's inputs and outputs.

#include <span>
#include <string>
#include <vector>

#include "shape/facts.h"
#include "shape/signature.h"
#include "tilefold/model.h"

namespace tilefold {

std::vector<TensorInfo> describe_inputs(const Signature& signature, const Facts& facts);
std::vector<TensorInfo> describe_outputs(const Signature& signature, const Facts& facts);

/// As in `"x", "w"`, or `none`.
std::string quoted_names(std::span<const TensorInfo> infos);

}  // namespace tilefold
