#include "support/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "support/cgroup.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/float_modes.h"
#include "support/memory.h"

namespace tilefold {
namespace {

using Task = std::function<void(std::int64_t, int)>;

constexpr int kMaxThreads = 1024;
/// Long enough to span the gap between the kernels of one call, and between calls in a loop.
constexpr std::chrono::microseconds kSpinTime{200};
/// From then on a spinning thread offers its core, in case there are more threads than cores.
constexpr std::chrono::microseconds kYieldAfter{20};

class Worker;

/// The tasks that one thread starts on. The same worker gets the same part of each job, so what a
/// kernel leaves in a core's cache is there for the next.
struct alignas(kCacheLineBytes) Share {
  std::atomic<std::int64_t> next;
  std::int64_t end = 0;
  Worker* helper = nullptr;
};

/// One call of `parallel_for`.
struct Job {
  const Task& task;
  std::vector<Share> shares;
  std::atomic<bool> failed;
  std::exception_ptr error;
};

/// Runs the tasks of share `worker`, and then those that are left of the others.
void work_on(Job& job, int worker) {
  try {
    for (int step = 0; step < length(job.shares); ++step) {
      Share& share = job.shares[(worker + step) % length(job.shares)];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) job.task(index, worker);
      }
    }
  } catch (...) {
    if (!job.failed.exchange(true)) job.error = std::current_exception();
    for (Share& share : job.shares) share.next = share.end;
  }
}

void relax_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A thread of the pool. A caller owns it from `offer` to `release`.
class alignas(kCacheLineBytes) Worker {
 public:
  /// Returns false if another caller has this worker.
  bool offer(Job& job, int share) {
    if (!advance(State::Idle, State::Reserved)) return false;
    job_ = &job;
    share_ = share;
    announce(State::Offered);
    return true;
  }

  /// Waits for the worker to leave the job. One that has not yet started is not waited for.
  void release() {
    if (advance(State::Offered, State::Idle)) return;
    await(State::Done);
    state_.store(State::Idle, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    const DefaultFloatModes modes;
    while (true) {
      await(State::Offered);
      if (!advance(State::Offered, State::Running)) continue;
      work_on(*job_, share_);
      announce(State::Done);
    }
  }

  std::atomic<Worker*>& next() { return next_; }

 private:
  enum class State : std::uint8_t { Idle, Reserved, Offered, Running, Done };

  bool advance(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void announce(State state) {
    state_ = state;
    if (sleepers_ == 0) return;
    // Once the lock is free, a sleeper has either seen the state or begun to wait.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_all();
  }

  bool spin_until(State state) const {
    const auto start = std::chrono::steady_clock::now();
    while (state_ != state) {
      const auto spent = std::chrono::steady_clock::now() - start;
      if (spent > kSpinTime) return false;
      if (spent > kYieldAfter) std::this_thread::yield();
      relax_processor();
    }
    return true;
  }

  // A worker that wakes too late for one job spins again, and so is in time for the next.
  void await(State state) {
    while (!spin_until(state)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (state_ != state) changed_.wait(lock);
      --sleepers_;
    }
  }

  std::atomic<State> state_ = State::Idle;
  std::atomic<int> sleepers_;
  Job* job_ = nullptr;
  int share_ = 0;
  std::atomic<Worker*> next_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

/// The pool: a list that only grows. It has no lock that `fork` could copy while it is held.
std::atomic<Worker*> first_worker;

// A forked child has none of the threads, so it starts a list of its own.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { first_worker = nullptr; });

/// Makes `link` point to a worker.
void add_worker(std::atomic<Worker*>& link) {
  auto* const worker = new Worker;
  if (Worker* none = nullptr; !link.compare_exchange_strong(none, worker)) {
    delete worker;
    return;
  }
  try {
    std::thread(&Worker::serve, worker).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // A worker without a thread is only late for every job, and the others do its share.
  }
}

/// Offers the shares after the first to idle workers. The pool grows to what this job would need if
/// it were alone, so concurrent callers do not multiply the threads.
void recruit(Job& job) {
  std::atomic<Worker*>* link = &first_worker;
  for (int share = 1, visited = 1; share < length(job.shares); ++visited) {
    if (*link == nullptr) {
      if (visited >= length(job.shares)) return;
      add_worker(*link);
    }
    Worker* const worker = *link;
    if (worker->offer(job, share)) job.shares[share++].helper = worker;
    link = &worker->next();
  }
}

int parse_thread_count(const std::string& text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMaxThreads) {
    fail("TILEFOLD_NUM_THREADS must be an integer from 1 to {}, but is {:?}", kMaxThreads, text);
  }
  return count;
}

}  // namespace

int available_threads() {
  const char* const wanted = std::getenv("TILEFOLD_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  if (wanted != nullptr && *wanted != '\0') return parse_thread_count(wanted);
  static const double quota = cgroup_processors().value_or(kMaxThreads);
  cpu_set_t allowed;
  const int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(processors, static_cast<int>(std::ceil(quota))));
}

void parallel_for(std::int64_t count, int threads, const Task& task) {
  const DefaultFloatModes modes;
  const std::int64_t shares = std::min<std::int64_t>(count, std::min(threads, kMaxThreads));
  if (shares <= 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }

  Job job{task, std::vector<Share>(shares)};
  for (std::int64_t share = 0, begin = 0; share < shares; ++share) {
    job.shares[share].next.store(begin, std::memory_order_relaxed);
    begin += count / shares + (share < count % shares ? 1 : 0);
    job.shares[share].end = begin;
  }
  recruit(job);
  work_on(job, 0);
  for (const Share& share : job.shares) {
    if (share.helper != nullptr) share.helper->release();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace tilefold
