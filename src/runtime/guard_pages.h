#pragma once

// For tests, since sanitizers do not see generated code. With TILEFOLD_GUARD_PAGES set to "after"
// or "before", each buffer that a kernel uses has a page on that side which may not be touched.

#include <functional>

#include "runtime/execute.h"

namespace tilefold::runtime {

bool has_guard_pages();

/// Gives `run` the launch on one thread and on copies of its buffers, and takes back the results.
void behind_guard_pages(Launch launch, Bases bases, const std::function<void(const Launch&)>& run);

}  // namespace tilefold::runtime
