#pragma once

// Each kernel's time, against the least that the machine needs for its work.

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>

#include "driver/executable.h"

namespace tilefold {

/// All that one step does in a call.
struct StepProfile {
  std::int64_t runs = 0, bytes = 0;
  double seconds = 0;  ///< for a branch or a loop, without its bodies
  double multiply_adds = 0;
  /// What its bytes need at the machine's bandwidth, and its multiply-adds at the machine's peak.
  double memory_seconds = 0, arithmetic_seconds = 0;

  double floor_seconds() const { return std::max(memory_seconds, arithmetic_seconds); }
};

struct Profile {
  int threads = 0, calls = 0;
  std::map<const fuse::Step*, StepProfile> steps;  ///< all but the work on constants
};

/// Calls for a moment, and keeps each step's best time.
Profile take_profile(const Executable& executable, std::span<const Tensor> inputs,
                     std::span<const std::int64_t> dims, int threads);

}  // namespace tilefold
