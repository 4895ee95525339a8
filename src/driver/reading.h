#pragma once

// Picks the front end for a model. `entry` is that of Options.

#include <filesystem>
#include <string_view>

#include "driver/held.h"
#include "formats/common/model.h"

namespace tilefold {

/// Errors do not repeat `path`.
formats::Model read_file(const std::filesystem::path& path, std::string_view entry);
/// Keeps nothing of `bytes`.
formats::Model read_bytes(std::string_view bytes, std::string_view entry,
                          const std::filesystem::path& data_folder);
formats::Model read_held(const HeldFiles& files, std::string_view entry);

/// For a source that is not MLIR text, and so has no functions to choose from.
void refuse_entry(std::string_view entry);

}  // namespace tilefold
