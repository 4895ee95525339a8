#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <cstring>

#include "deploy/saved_model.h"
#include "driver/compiled_model.h"
#include "support/file.h"

namespace tilefold {
namespace {

/// The system's loader would crash on a file that is cut short, and run the code of any other.
void check_library(std::string_view bytes) {
  Elf64_Ehdr header{};
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof header)
    fail("this is no compiled library; a model's source is for `compile`");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.e_machine != EM_X86_64) fail("it was compiled for another kind of processor");
  if (header.e_type != ET_DYN) fail("this is an object file, which has to be linked first");
  // The table of sections comes last. A download that was broken off may have zeros there.
  const std::uint64_t last = header.e_shoff + (header.e_shnum - 1) * sizeof(Elf64_Shdr);
  Elf64_Shdr section{};
  if (last < bytes.size()) bytes.copy(reinterpret_cast<char*>(&section), sizeof section, last);
  if (last + sizeof section > bytes.size() || section.sh_type == SHT_NULL)
    fail("the compiled library is cut short");
  if (bytes.find(kLibrarySymbol) == std::string_view::npos) fail("this library holds no model");
}

/// The loader takes a name that it has seen for the file that had it then. So this spells out the
/// inode, in steps that lead nowhere.
std::string name_for_loader(const std::filesystem::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  std::string name = path.parent_path();
  for (auto bits = status.st_ino; bits != 0; bits >>= 1U) name += (bits & 1U) ? "/." : "//.";
  return name + "/" + path.filename().string();
}

std::shared_ptr<void> open_library(const std::filesystem::path& path) {
  check_library(map_file(path).view);
  const std::string name = name_for_loader(std::filesystem::absolute(path));
  void* const handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe)
    if (const std::size_t at = cause.find(name); at != std::string::npos)
      cause.replace(at, name.size(), path.filename());
    fail("the library cannot be loaded: {}", cause);
  }
  std::shared_ptr<void> library(handle, dlclose);
  if (dlsym(handle, kLibrarySymbol) == nullptr) fail("this library holds no model");
  return library;
}

}  // namespace

// The library's own runtime stays idle, so that the process has one pool of threads.
Model load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::shared_ptr<void> handle = guarded(path, [&] { return open_library(path); });
  const auto* library = static_cast<const Library*>(dlsym(handle.get(), kLibrarySymbol));
  return ModelAccess::make(open_saved(*library, path, handle, options));
}

}  // namespace tilefold
