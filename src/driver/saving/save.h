#pragma once

#include <filesystem>
#include <vector>

#include "driver/compiled_model.h"

namespace tilefold {

/// As `Model::save`.
std::vector<std::filesystem::path> save_library(const CompiledModel& model,
                                                std::filesystem::path path,
                                                const SaveOptions& options);

}  // namespace tilefold
