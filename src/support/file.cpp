#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace tilefold {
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

}  // namespace tilefold
