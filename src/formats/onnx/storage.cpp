#include "formats/onnx/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold::onnx {
namespace {

[[noreturn]] void fail_with_errno() {
  fail("cannot read the file: {}", std::generic_category().message(errno));
}

}  // namespace

Bytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) fail_with_errno();
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &file, [](const int* descriptor) { close(*descriptor); });
  struct stat status{};
  if (fstat(file, &status) != 0) fail_with_errno();
  if (!S_ISREG(status.st_mode)) fail("cannot read the file: it is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) fail_with_errno();
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

const Bytes& Storage::external(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  try {
    const std::filesystem::path path(location);
    if (path.empty() || path.is_absolute() || contains(location, '\0') ||
        std::find(path.begin(), path.end(), "..") != path.end()) {
      fail("it must be named by a relative path without \"..\"");
    }
    if (!folder_) fail("it can be found only if the model is given by its path");
    const Bytes bytes = map_file(*folder_ / path);
    if (is_lfs_pointer(bytes.view)) fail("this is a Git LFS pointer; fetch it with `git lfs pull`");
    return files_[location] = bytes;
  } catch (const Error& error) {
    fail("external data \"{}\": {}", location, error.what());
  }
}

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

}  // namespace tilefold::onnx
