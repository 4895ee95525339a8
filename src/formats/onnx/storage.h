#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "support/file.h"

namespace tilefold::onnx {

/// Where a model's tensors lie: in the model itself, or in files beside it.
class Storage {
 public:
  Storage(Bytes model, std::optional<std::filesystem::path> folder,
          std::map<std::string, Bytes> files = {})
      : model_(std::move(model)), folder_(std::move(folder)), files_(std::move(files)) {}

  const Bytes& model() const { return model_; }
  /// The file that the model calls `location`, which is mapped once.
  const Bytes& external(const std::string& location);

 private:
  Bytes model_;
  std::optional<std::filesystem::path> folder_;
  std::map<std::string, Bytes> files_;
};

/// Whether external data may have this location: a relative path without "..".
bool stays_within_folder(const std::string& location);

/// Whether these are the few lines that Git LFS leaves in place of a file that it has not fetched.
bool is_lfs_pointer(std::string_view bytes);

}  // namespace tilefold::onnx
