#include "driver/saving/linker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code missing;
    std::string pattern = fs::temp_directory_path(missing) / "tilefold-XXXXXX";
    if (missing || mkdtemp(pattern.data()) == nullptr) {
      fail("cannot make a temporary folder: {}",
           missing ? missing.message() : std::generic_category().message(errno));
    }
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// It is installed beside this library.
std::string runtime_archive() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&runtime_archive), &self);
  return fs::path(self.dli_fname).parent_path() / "libtilefold_runtime.a";
}

/// Returns whether the command succeeded. All that it prints goes to `log`.
bool run_command(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(std::generic_category().message(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace

Bytes link_library(std::string_view object) {
  const TemporaryFolder folder;
  write_file(folder / "model.o", {object});
  write_file(folder / "exports", {"{ global: tilefold_*; local: *; };"});
  // The shell splits $CC, which may have flags. The C++ library is named by its file, since a
  // system with only a C compiler has no link to it.
  const bool is_linked =
      run_command({"/bin/sh", "-c", R"(exec ${CC:-cc} "$@")", "sh", "-shared", "-s", "-o",
                   folder / "model.so", folder / "model.o", runtime_archive(), "-l:libstdc++.so.6",
                   "-lm", "-Wl,--gc-sections,-Bsymbolic,-z,noexecstack", "-Xlinker",
                   "--version-script=" + folder / "exports"},
                  folder / "log");
  // A process that ignores SIGCHLD never learns a status.
  if (std::error_code unknown; !is_linked || !fs::exists(folder / "model.so", unknown)) {
    fail(
        "linking a library takes a C compiler, such as the package gcc, but it failed; an object "
        "file (.o) needs none:\n{}",
        map_file(folder / "log").view);
  }
  return map_file(folder / "model.so");
}

}  // namespace tilefold
