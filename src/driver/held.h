#pragma once

// Models whose files the caller has in memory. They share those bytes, as others do a mapped file.

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "support/file.h"
#include "tilefold/model.h"

namespace tilefold {

struct HeldFiles {
  Bytes model;
  std::map<std::string, Bytes> external;  ///< by the locations that the model names
};

Model compile(const HeldFiles& files, const Options& options);

/// The locations of a model file's external data, relative to its folder.
std::set<std::string> external_locations(const std::filesystem::path& path);

}  // namespace tilefold
