#pragma once

#include <string>

#include "tilefold/tilefold.h"

namespace tilefold::cli {

/// An object with the model's "inputs", "optional_inputs" and "outputs", and the report's
/// "kernels".
std::string to_json(const Model& model, const Report& report);

}  // namespace tilefold::cli
