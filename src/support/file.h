#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

namespace tilefold {

/// Read-only bytes, and what keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// An Error gives the reason alone, without the path.
Bytes map_file(const std::filesystem::path& path);

/// If `owner` is a mapped file's, its pages stop counting as the process's memory until they are
/// read again.
void let_go_of_pages(const std::shared_ptr<const void>& owner);

/// The file that writing to `path` replaces, which is a link's target. It is an Error, with the
/// reason alone, if that is anything but a regular file.
std::filesystem::path file_to_replace(const std::filesystem::path& path);

/// A file that has been written, but appears under its name only at `commit`. An Error gives the
/// reason alone.
class DraftFile {
 public:
  DraftFile(const std::filesystem::path& path, std::span<const std::string_view> parts);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  void commit() const;

 private:
  std::filesystem::path path_, draft_;
};

/// The file appears whole or not at all. An Error gives the reason alone.
inline void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts) {
  DraftFile(path, parts).commit();
}
inline void write_file(const std::filesystem::path& path,
                       std::initializer_list<std::string_view> parts) {
  write_file(path, std::span(parts));
}

}  // namespace tilefold
