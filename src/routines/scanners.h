#pragma once

// The inner loops of scans, which are compiled once for each set of instructions.

#include <cstdint>

#include "routines/routine.h"

namespace tilefold::routines {

/// An input and an output [outer, length, inner]. Line n is the one at [n / inner, :, n % inner].
struct Lines {
  const void* input;
  void* output;
  std::int64_t length, inner;
  bool exclusive, reverse;

  /// Where the scan of a line starts.
  std::int64_t start(std::int64_t outer, std::int64_t column) const {
    return (outer * length + (reverse ? length - 1 : 0)) * inner + column;
  }
  std::int64_t step() const { return reverse ? -inner : inner; }
  /// An exclusive scan writes each total a step later.
  std::int64_t lag() const { return exclusive ? step() : 0; }
};

constexpr std::int64_t kWidestStrip = 2048;

/// Each scans the lines from `begin` to `end`, and adds in the same order as the other.
struct Scanners {
  using Function = void (*)(const Lines& lines, std::int64_t begin, std::int64_t end);
  /// For any lines, a few at a time.
  Function apart;
  /// For a strip of lines with one outer index, all at once.
  Function side_by_side;
};

namespace baseline {
Scanners scanners(DType type, Scan::Kind kind);
}
namespace avx2 {
Scanners scanners(DType type, Scan::Kind kind);
}

}  // namespace tilefold::routines
