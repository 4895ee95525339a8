#include "support/cgroup.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "support/file.h"

namespace tilefold {
namespace {

class Cgroup : public testing::Test {
 protected:
  ~Cgroup() override { std::filesystem::remove_all(top); }

  void set(const std::string& file, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(top + file).parent_path());
    write_file(top + file, {text});
  }

  std::string top = testing::TempDir() + "cgroup" + std::to_string(getpid());
};

TEST_F(Cgroup, TheTightestOfAGroupAndItsAncestorsCounts) {
  set("/proc/self/cgroup", "0::/pod/box\n");
  set("/sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  set("/sys/fs/cgroup/pod/box/memory.max", "4096\n");
  EXPECT_EQ(cgroup_processors(top), std::nullopt);
  set("/sys/fs/cgroup/cpu.max", "400000 100000\n");
  set("/sys/fs/cgroup/pod/cpu.max", "100000 100000\n");
  EXPECT_EQ(cgroup_processors(top), 1);
  EXPECT_EQ(cgroup_memory_bytes(top), 4096);
}

TEST_F(Cgroup, TheFirstVersionHasAFolderForEachController) {
  set("/proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/box\n");
  set("/sys/fs/cgroup/cpu/box/cpu.cfs_period_us", "100000\n");
  set("/sys/fs/cgroup/cpu/box/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_processors(top), std::nullopt);
  set("/sys/fs/cgroup/cpu/box/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_processors(top), 0.5);
}

}  // namespace
}  // namespace tilefold
