#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tilefold/tilefold.h"

namespace tilefold::cli {

/// How to make up the inputs that no file gives.
struct Invention {
  NamedSizes sizes;
  std::int64_t int_below = 2;  ///< 0 and 1 are valid as most indices and as masks
  std::uint64_t seed = 0;

  static constexpr std::int64_t kDefaultSize = 8;
};

/// What the command line asks for. Each command reads its own part.
struct Request {
  std::filesystem::path model;
  Options options;
  SaveOptions saving;
  std::vector<std::string> inputs;  ///< NAME=FILE or FILE
  Invention invention;
  std::filesystem::path output;
  bool json = false, profile = false;
  Level level = Level::Graph;
  std::optional<double> tolerance;
  double seconds = 1;
};

}  // namespace tilefold::cli
