#pragma once

// The ONNX front end.

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/common/model.h"
#include "support/file.h"

namespace tilefold::onnx {

using formats::Declaration;
using formats::Dimension;
using formats::Model;

/// Shares the file's bytes, and maps any external data in its folder.
Model read_file(Bytes file, const std::filesystem::path& folder);
/// Keeps nothing of `bytes`. External data is an Error, unless there is a folder to find it in.
Model read_bytes(std::string_view bytes, const std::filesystem::path& folder = {});
/// Shares the bytes. `external` has the files of external data by their locations.
Model read_held(Bytes bytes, std::map<std::string, Bytes> external);

/// The locations that the model names, less those that leave its folder. None if it is damaged.
std::set<std::string> external_locations(std::string_view bytes);

/// An op that is imported at every opset from `first_opset` to kNewestOpset.
struct SupportedOp {
  std::string_view family, name;
  int first_opset;
};

inline constexpr int kNewestOpset = 29;

std::vector<SupportedOp> supported_ops();

}  // namespace tilefold::onnx
