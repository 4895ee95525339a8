#include "runtime/guard_pages.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

namespace tilefold::runtime {
namespace {

/// Exits with what a launch wrote at `index` of a buffer of 4 bytes. The side is read only once in
/// a process.
[[noreturn]] void write_guarded(const char* side, int index) {
  setenv("TILEFOLD_GUARD_PAGES", side, 1);  // NOLINT(concurrency-mt-unsafe)
  std::array<char, 12> memory{};
  const Launch launch{{{.buffers = {{.offset = address(&memory[4])}}, .buffer_bytes = {4}}}};
  behind_guard_pages(launch, std::array{std::intptr_t{0}}, [&](const Launch& guarded) {
    pointer<volatile char>(guarded.passes[0].buffers[0].offset)[index] = 7;
  });
  _exit(memory.at(4 + index));
}

TEST(GuardPagesDeathTest, StopAStrayWriteAndPassOnOthers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto is_stopped = [](int status) { return !WIFEXITED(status) || WEXITSTATUS(status) == 1; };
  EXPECT_EXIT(write_guarded("after", 3), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(write_guarded("before", 0), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(write_guarded("after", 4), is_stopped, "");
  EXPECT_EXIT(write_guarded("before", -1), is_stopped, "");
}

}  // namespace
}  // namespace tilefold::runtime
