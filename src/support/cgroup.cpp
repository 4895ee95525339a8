#include "support/cgroup.h"

#include <fstream>
#include <string>
#include <vector>

namespace tilefold {
namespace {

/// The folders of the process's groups for one controller and of all their ancestors, any of which
/// may hold a limit.
std::vector<std::string> group_folders(const std::string& top, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(top + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const std::string root = top + "/sys/fs/cgroup" + (unified ? "" : "/" + controller);
    path += '/';
    for (std::size_t end = 0; end < path.size(); ++end) {
      if (path[end] == '/') folders.push_back(root + path.substr(0, end + 1));
    }
  }
  return folders;
}

/// A file's number at `position`. No limit is written as "max" or -1, or by having no file.
std::optional<double> read_limit(const std::string& path, int position = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file && number > 0 ? std::optional(number) : std::nullopt;
}

std::optional<double> ratio(std::optional<double> quota, std::optional<double> period) {
  return quota && period ? std::optional(*quota / *period) : std::nullopt;
}

void tighten(std::optional<double>& limit, std::optional<double> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

}  // namespace

std::optional<double> cgroup_memory_bytes(const std::string& top) {
  std::optional<double> limit;
  for (const std::string& folder : group_folders(top, "memory")) {
    tighten(limit, read_limit(folder + "memory.max"));
    tighten(limit, read_limit(folder + "memory.limit_in_bytes"));
  }
  return limit;
}

std::optional<double> cgroup_processors(const std::string& top) {
  std::optional<double> limit;
  for (const std::string& folder : group_folders(top, "cpu")) {
    tighten(limit, ratio(read_limit(folder + "cpu.max"), read_limit(folder + "cpu.max", 1)));
    tighten(limit, ratio(read_limit(folder + "cpu.cfs_quota_us"),
                         read_limit(folder + "cpu.cfs_period_us")));
  }
  return limit;
}

}  // namespace tilefold
