#pragma once

#include <cstddef>
#include <memory>

namespace tilefold {

inline constexpr std::size_t kCacheLineBytes = 64;

/// Undefined memory on a cache line's boundary. More than the process may have is an Error that
/// names the limit.
std::shared_ptr<void> allocate(std::size_t bytes);

}  // namespace tilefold
