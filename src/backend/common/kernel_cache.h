#pragma once

// Compiled kernels on disk, shared by all of one user's processes.

#include <filesystem>
#include <functional>
#include <string>

namespace tilefold {

/// Nothing that is wrong with its folder or its files is an error: it then only saves no time. Any
/// thread may use it.
class KernelCache {
 public:
  /// In the place and of the size that the environment gives.
  KernelCache();

  /// What `make` gave for `key` before, or else what it gives now. `key` holds all that that
  /// depends on, save tilefold's version.
  std::string get(std::string key, const std::function<std::string()>& make) const;

 private:
  void store(const std::filesystem::path& path, const std::string& name,
             const std::string& code) const;

  std::filesystem::path folder_;  ///< empty if there is no cache
  std::uintmax_t shard_bytes_ = 0;
};

}  // namespace tilefold
