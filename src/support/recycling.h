#pragma once

#include <cstddef>
#include <memory>

namespace tilefold {

/// Like `allocate`, for what each call asks for anew. Once released, the memory is kept for a later
/// request, which then pays no page faults. The process keeps at most 256 blocks and 1 GiB, or an
/// eighth of the memory that it may have. Any thread may call this at any time, in a forked child
/// too.
std::shared_ptr<void> allocate_recycled(std::size_t bytes);

}  // namespace tilefold
