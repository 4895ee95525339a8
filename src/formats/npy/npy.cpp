#include "formats/npy/npy.h"

#include <zip.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "formats/npy/codec.h"
#include "support/error.h"
#include "support/file.h"

namespace tilefold::npy {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";
constexpr std::size_t kMaxMemberName = 65535;

template <auto Close>
struct Closer {
  void operator()(auto* handle) const { Close(handle); }
};
struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;
using Archive = std::unique_ptr<zip_t, Closer<zip_discard>>;
using Member = std::unique_ptr<zip_file_t, Closer<zip_fclose>>;

template <typename Work>
auto naming(const std::string& place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

[[noreturn]] void fail_with_errno() { throw Error(std::generic_category().message(errno)); }

Archive open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code));
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error(message);
}

Tensor read_member(zip_t* archive, zip_int64_t index) {
  const Member member(zip_fopen_index(archive, index, 0));
  if (!member) throw Error(zip_strerror(archive));
  return decode([&](void* buffer, std::size_t bytes) {
    const zip_int64_t found = zip_fread(member.get(), buffer, bytes);
    if (found < 0) throw Error(zip_file_strerror(member.get()));
    return static_cast<std::size_t>(found);
  });
}

/// `header` and `tensor` must last until the archive is closed.
void add_member(zip_t* archive, const std::string& name, std::string& header,
                const Tensor& tensor) {
  const std::string member = name + std::string(kMemberSuffix);
  if (member.size() > kMaxMemberName || member.find('\0') != std::string::npos) {
    fail("an archive cannot hold a name with a zero byte, or of over {} bytes", kMaxMemberName);
  }
  const std::array<zip_buffer_fragment_t, 2> parts{
      {{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
       {tensor.data<zip_uint8_t>(), tensor.bytes()}}};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  const zip_int64_t index = zip_file_add(archive, member.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) < 0) {
    fail("{:?}: {}", name, zip_strerror(archive));
  }
}

}  // namespace

Tensor read_array(const std::filesystem::path& path) {
  return naming(path.string(), [&] {
    const File file(std::fopen(path.c_str(), "rb"));
    if (!file) fail_with_errno();
    return decode([&](void* buffer, std::size_t bytes) {
      const std::size_t found = std::fread(buffer, 1, bytes, file.get());
      if (std::ferror(file.get()) != 0) fail_with_errno();
      return found;
    });
  });
}

void write_array(const std::filesystem::path& path, const Tensor& tensor) {
  naming(path.string(),
         [&] { write_file(path, {encode_header(tensor), {tensor.data<char>(), tensor.bytes()}}); });
}

NamedTensors read_archive(const std::filesystem::path& path) {
  return naming(path.string(), [&] {
    const Archive archive = open_archive(path, ZIP_RDONLY);
    NamedTensors tensors;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
      const char* member = zip_get_name(archive.get(), index, 0);
      if (member == nullptr) throw Error(zip_strerror(archive.get()));
      std::string_view name = member;
      if (name.ends_with(kMemberSuffix)) name.remove_suffix(kMemberSuffix.size());
      tensors.emplace_back(name, naming(member, [&] { return read_member(archive.get(), index); }));
    }
    return tensors;
  });
}

void write_archive(const std::filesystem::path& path, const NamedTensors& tensors) {
  naming(path.string(), [&] {
    std::vector<std::string> headers;
    headers.reserve(tensors.size());  // the archive points into them
    Archive archive = open_archive(file_to_replace(path), ZIP_CREATE | ZIP_TRUNCATE);
    for (const auto& [name, tensor] : tensors) {
      add_member(archive.get(), name, headers.emplace_back(encode_header(tensor)), tensor);
    }
    // libzip writes a draft and renames it. Closing frees the archive, unless it fails.
    if (zip_close(archive.get()) < 0) throw Error(zip_strerror(archive.get()));
    static_cast<void>(archive.release());
  });
}

}  // namespace tilefold::npy
