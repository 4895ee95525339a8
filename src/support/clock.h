#pragma once

#include <chrono>

namespace tilefold {

/// Does `work`, and says how long that took.
template <typename Work>
double seconds_for(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tilefold
