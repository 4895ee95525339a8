#pragma once

// What the process's control groups allow it, where they set a limit.

#include <optional>

namespace tilefold {

std::optional<double> cgroup_memory_bytes();

/// The processor time allowed for each second that passes.
std::optional<double> cgroup_processors();

}  // namespace tilefold
