#pragma once

#include "runtime/binding.h"

namespace tilefold::runtime {

/// Runs a pass that is a `Selection`, as its `Entry` would.
void run_selection(const BoundPass& pass, void* const* buffers, const std::int64_t* sizes,
                   const std::int64_t* ranges);

}  // namespace tilefold::runtime
