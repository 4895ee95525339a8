#include "formats/onnx/storage.h"

#include "support/containers.h"
#include "support/error.h"

namespace tilefold::onnx {

const Bytes& Storage::external(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  try {
    if (!stays_within_folder(location)) fail("it must be named by a relative path without \"..\"");
    if (!folder_) fail("it can be found only if the model is given by its path");
    const Bytes bytes = map_file(*folder_ / location);
    if (is_lfs_pointer(bytes.view)) fail("this is a Git LFS pointer; fetch it with `git lfs pull`");
    return files_[location] = bytes;
  } catch (const Error& error) {
    fail("external data \"{}\": {}", location, error.what());
  }
}

bool stays_within_folder(const std::string& location) {
  const std::filesystem::path path(location);
  return !path.empty() && path.is_relative() && !contains(location, '\0') &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

}  // namespace tilefold::onnx
