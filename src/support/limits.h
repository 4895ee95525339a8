#pragma once

namespace tilefold {

inline constexpr int kMaxRank = 32;
inline constexpr int kMaxNesting = 64;
inline constexpr int kMaxNodes = 1'000'000;

}  // namespace tilefold
