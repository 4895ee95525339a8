#pragma once

#include <cstdint>
#include <functional>

namespace tilefold {

/// How many threads the process can keep busy, given its affinity and its container's quota; or the
/// value of TILEFOLD_NUM_THREADS.
int available_threads();

/// Calls `task(index, worker)` for each index below `count` on at most `threads` threads of the
/// process's pool, the caller's among them, and returns when all are done. `worker` is below
/// `threads`, and no two tasks that run at once share it. Tasks run with the default floating-point
/// modes, and the caller's state is restored. The first exception is rethrown. Any thread may call
/// this at any time, in a forked child too.
void parallel_for(std::int64_t count, int threads,
                  const std::function<void(std::int64_t index, int worker)>& task);

}  // namespace tilefold
