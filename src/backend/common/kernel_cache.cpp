#include "backend/common/kernel_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"

namespace tilefold {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kUsualMebibytes = 256;
// Each is bounded by itself, so that a new entry makes room by looking at few files.
constexpr int kShards = 256;
constexpr std::size_t kSealBytes = 32;
constexpr std::uintmax_t kDiskBlockBytes = 4096;

std::string environment(const char* name) {
  const char* const value = secure_getenv(name);
  return value ? value : "";
}

std::uint32_t cache_mebibytes() {
  const std::string text = environment("TILEFOLD_CACHE_MB");
  std::uint32_t size = kUsualMebibytes;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, size);
  if (!text.empty() && (parsed.ec != std::errc() || parsed.ptr != end))
    fail("TILEFOLD_CACHE_MB must be a whole number of mebibytes, but is {:?}", text);
  return size;
}

fs::path cache_home() {
  if (fs::path own = environment("TILEFOLD_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path all = environment("XDG_CACHE_HOME"); all.is_absolute())
    return all / "tilefold";
  const fs::path home = environment("HOME");
  return home.is_absolute() ? home / ".cache/tilefold" : "";
}

/// Makes the folder if it is missing.
bool is_private_folder(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  mkdir(path.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/// An entry is this and then the code. It shows damage, and an entry under the wrong name.
std::string seal(std::string_view name, std::string_view code) {
  return to_hex(digest(std::array{name, code}));
}

/// Empty unless it is this user's, who is the only one trusted to write code. It counts as used.
std::string read_own_file(const fs::path& path, std::uintmax_t most_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return "";
  std::string bytes;
  if (struct stat status{}; fstat(file, &status) == 0 && status.st_uid == geteuid()) {
    bytes.resize(std::min<std::uintmax_t>(status.st_size, most_bytes));
    bytes.resize(std::max<ssize_t>(0, read(file, bytes.data(), bytes.size())));
    futimens(file, nullptr);
  }
  close(file);
  return bytes;
}

/// Removes the files that have gone unused for longest, until the rest take at most `room`.
void evict(const fs::path& shard, std::uintmax_t room) {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
  for (const fs::directory_entry& file : fs::directory_iterator(shard)) {
    std::error_code gone;  // another process may be evicting too
    const std::uintmax_t bytes = file.file_size(gone);
    if (!gone) files.emplace_back(file.last_write_time(gone), bytes, file.path());
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t taken = 0;
  for (const auto& [used, bytes, path] : files) {
    taken += (bytes + kDiskBlockBytes - 1) / kDiskBlockBytes * kDiskBlockBytes;
    if (taken > room) fs::remove(path);
  }
}

}  // namespace

KernelCache::KernelCache() : shard_bytes_((std::uintmax_t{cache_mebibytes()} << 20U) / kShards) {
  const fs::path home = cache_home();
  if (shard_bytes_ > 0 && !home.empty() && is_private_folder(home / "kernels"))
    folder_ = home / "kernels";
}

std::string KernelCache::get(std::string key, const std::function<std::string()>& make) const {
  if (folder_.empty()) return make();
  key += "\ntilefold " TILEFOLD_VERSION;
  const std::string name = to_hex(digest(key));
  const fs::path path = folder_ / name.substr(0, 2) / name;
  const std::string entry = read_own_file(path, shard_bytes_);
  std::string code = entry.substr(std::min(entry.size(), kSealBytes));
  if (entry.starts_with(seal(name, code))) return code;
  code = make();
  if (kSealBytes + code.size() <= shard_bytes_) store(path, name, code);
  return code;
}

void KernelCache::store(const fs::path& path, const std::string& name,
                        const std::string& code) const {
  try {
    mkdir(path.parent_path().c_str(), S_IRWXU);
    fs::remove(path);  // It may be damaged, or a link.
    write_file(path, {seal(name, code), code});
    evict(path.parent_path(), shard_bytes_);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it is full or read-only
  }
}

}  // namespace tilefold
