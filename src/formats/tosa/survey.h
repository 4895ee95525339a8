#pragma once

// A look over a program before it is imported: what its outputs need, and whether that is within
// the limits.

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "formats/mlir/syntax.h"

namespace tilefold::tosa {

struct Survey {
  std::unordered_set<const mlir::Operation*> needed;
  /// The function that each needed call calls. It has a body.
  std::unordered_map<const mlir::Operation*, const mlir::Function*> callees;
};

/// For the results of `entry` with the numbers `outputs`. Unsupported ops are an error, and so are
/// recursion and calls that nest or expand beyond the limits.
Survey survey(const mlir::Module& module, const mlir::Function& entry,
              const std::vector<int>& outputs);

}  // namespace tilefold::tosa
