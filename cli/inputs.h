#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "request.h"

namespace tilefold::cli {

/// In any letter case. `extension` is in lower case, with its dot.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

/// Each argument is NAME=FILE for one input, a .npz file for all the inputs that it names, or any
/// other file for the first input that is still missing.
NamedTensors read_inputs(const Model& model, const std::vector<std::string>& arguments);

/// `given`, with random tensors for the inputs that it lacks.
NamedTensors invent_missing(const Model& model, NamedTensors given, const Invention& invention);

}  // namespace tilefold::cli
