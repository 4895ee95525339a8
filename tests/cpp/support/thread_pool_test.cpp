#include "support/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tilefold {
namespace {

bool runs_each_task_once(std::int64_t count, int threads) {
  std::vector<std::atomic<int>> runs(count);
  std::vector<std::atomic<bool>> busy(threads);
  std::atomic<bool> shared_a_worker = false;
  parallel_for(count, threads, [&](std::int64_t index, int worker) {
    if (busy.at(worker).exchange(true)) shared_a_worker = true;
    ++runs.at(index);
    busy[worker] = false;
  });
  for (const std::atomic<int>& times : runs) {
    if (times != 1) return false;
  }
  return !shared_a_worker;
}

/// Returns only if `threads` threads are inside a task at once.
void on_each_thread(int threads, const std::function<void()>& action) {
  std::latch all_here(threads);
  parallel_for(threads, threads, [&](std::int64_t, int) {
    all_here.arrive_and_wait();
    action();
  });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  EXPECT_GE(available_threads(), 1);
  for (const int threads : {1, 2, 3, 8}) {
    for (const std::int64_t count : {0, 1, 2, 7, 8, 9, 10'000}) {
      EXPECT_TRUE(runs_each_task_once(count, threads)) << count << " on " << threads;
    }
  }
}

TEST(ThreadPool, GrowsAndWakesItsWorkers) {
  std::atomic<int> arrived = 0;
  for (int round = 0; round < 3; ++round) {
    on_each_thread(8, [&] { ++arrived; });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_EQ(arrived, 24);
}

TEST(ThreadPool, TakesConcurrentAndNestedCalls) {
  const auto call_often = [] {
    for (int round = 0; round < 100; ++round) {
      parallel_for(3, 3, [](std::int64_t, int) { EXPECT_TRUE(runs_each_task_once(50, 4)); });
    }
  };
  const std::jthread first(call_often);
  const std::jthread second(call_often);
  call_often();
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  EXPECT_THROW(on_each_thread(3, [] { throw std::range_error("from a task"); }), std::range_error);
  EXPECT_TRUE(runs_each_task_once(100, 3));
}

TEST(ThreadPool, HasWorkersInAForkedChild) {
  on_each_thread(3, [] {});
  const auto child = [] {
    std::atomic<int> arrived = 0;
    on_each_thread(3, [&] { ++arrived; });
    std::_Exit(arrived);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(3), "");
}

TEST(ThreadPool, TasksHaveDefaultFloatModesAndTheCallerKeepsItsOwn) {
  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
#if defined(__x86_64__)
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
  const volatile float one = 1;
  const volatile float tiny = 0x1p-70F;
  for (const int threads : {1, 3}) {
    on_each_thread(threads, [&] {
      EXPECT_EQ(one + tiny, 1);
      EXPECT_EQ(tiny * tiny, 0x1p-140F);
    });
  }
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_GT(one + tiny, 1);
  std::fesetenv(&original);
}

}  // namespace
}  // namespace tilefold
