#pragma once

#include <cstdint>
#include <map>

namespace tilefold::runtime {

/// Gives out offsets in one piece of memory, and reuses those that are given back.
class ArenaLayout {
 public:
  /// The offset is a multiple of the cache line.
  std::int64_t take(std::int64_t bytes);
  void give_back(std::int64_t offset, std::int64_t bytes);

  /// How much memory all that has been taken so far needs.
  std::int64_t bytes() const { return end_; }

 private:
  std::map<std::int64_t, std::int64_t> gaps_;  ///< from where each starts to where it ends
  std::int64_t end_ = 0;
};

}  // namespace tilefold::runtime
