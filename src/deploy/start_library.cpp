// Where the `tilefold_open_NAME` of a saved model leads.

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <filesystem>

#include "deploy/c_model.h"
#include "deploy/saved_model.h"

namespace tilefold {
namespace {

/// The path of the shared library or the program that holds `place`. A library then stays loaded,
/// since threads and outputs outlive the model.
std::string pin_file_of(const void* place) {
  Dl_info info{};
  link_map* map = nullptr;
  const bool is_found = dladdr1(place, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  if (!is_found || *map->l_name == '\0') {
    std::error_code unknown;
    return std::filesystem::read_symlink("/proc/self/exe", unknown);
  }
  void* const handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  // Its name may be relative to a working directory that the program has left.
  std::array<char, PATH_MAX> folder{};
  if (handle == nullptr || dlinfo(handle, RTLD_DI_ORIGIN, folder.data()) != 0) return map->l_name;
  return folder.data() / std::filesystem::path(map->l_name).filename();
}

}  // namespace

extern "C" const char* tilefold_start_library(const Library* library, const char* const* options,
                                              tilefold_model** model) {
  return give_to_c(model, [&] {
    return open_saved(*library, pin_file_of(library), nullptr, read_load_options(options));
  });
}

}  // namespace tilefold
