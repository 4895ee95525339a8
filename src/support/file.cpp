#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "support/error.h"

namespace tilefold {
namespace {

[[noreturn]] void fail_with_errno() {
  fail("cannot read the file: {}", std::generic_category().message(errno));
}

struct Unmap {
  std::size_t size;
  void operator()(void* mapping) const { munmap(mapping, size); }
};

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
  return {{static_cast<const char*>(start), size}, std::shared_ptr<void>(start, Unmap{size})};
}

// The system maps the pages around each that is read, so all of the file's must go.
void let_go_of_pages(const std::shared_ptr<const void>& owner) {
  if (const auto* mapping = std::get_deleter<Unmap>(owner))
    madvise(const_cast<void*>(owner.get()), mapping->size, MADV_DONTNEED);
}

std::filesystem::path file_to_replace(const std::filesystem::path& path) {
  std::error_code missing;
  const std::filesystem::file_status status = std::filesystem::status(path, missing);
  if (!exists(status)) return path;
  if (is_directory(status)) fail("it is a folder");
  if (!is_regular_file(status)) fail("it is not a regular file");
  return std::filesystem::canonical(path, missing);
}

DraftFile::DraftFile(const std::filesystem::path& path, std::span<const std::string_view> parts)
    : path_(file_to_replace(path)),
      draft_(path_.parent_path() / fmt::format(".tilefold{:08x}", std::random_device()())) {
  std::FILE* file = std::fopen(draft_.c_str(), "wbxe");
  if (file == nullptr) throw Error(std::generic_category().message(errno));
  const bool is_written = std::ranges::all_of(parts, [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size();
  });
  if (std::fclose(file) == 0 && is_written) return;
  const std::string cause = std::generic_category().message(errno);
  std::remove(draft_.c_str());
  throw Error(cause);
}

DraftFile::~DraftFile() { std::remove(draft_.c_str()); }

void DraftFile::commit() const {
  if (std::rename(draft_.c_str(), path_.c_str()) != 0)
    throw Error(std::generic_category().message(errno));
}

}  // namespace tilefold
