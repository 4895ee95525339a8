#pragma once

// What the process's control groups allow it, where they set a limit. A test may give a
// folder that stands for the root of the file system.

#include <optional>
#include <string>

namespace tilefold {

std::optional<double> cgroup_memory_bytes(const std::string& top = "");

/// The processor time allowed for each second that passes.
std::optional<double> cgroup_processors(const std::string& top = "");

}  // namespace tilefold
