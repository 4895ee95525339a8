#pragma once

// What users are told about a model's inputs and outputs.

#include <span>
#include <string>
#include <vector>

#include "formats/common/model.h"
#include "shape/facts.h"
#include "shape/signature.h"
#include "tilefold/model.h"

namespace tilefold {

TensorInfo describe(const formats::Declaration& declaration);
TensorInfo describe(const Port& port, const Facts& facts);

/// As in `"x", "w"`, or `none`.
std::string quoted_names(std::span<const TensorInfo> infos);

}  // namespace tilefold
