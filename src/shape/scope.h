#pragma once

#include <span>
#include <string>
#include <vector>

#include "shape/size.h"

namespace tilefold {

/// What a `Flow::For` or a `Flow::With` needs beside its operands.
struct Scope {
  /// The local symbol that it sets for its body. Nothing outside the body mentions it.
  int dim = -1;
  /// A For sets it to 0, `step`, 2 `step` and so on, below `stop`. `step` is positive.
  Size stop, step;
  /// A For's last outputs are *assembled*, each along its axis here: a trip gives the positions
  /// from the symbol's value on, `step` of them or as many as are left.
  std::vector<int> axes;
};

/// Whether `size` mentions the Dim symbol with this id, under any bounds.
bool uses_dim(const Size& size, int dim);

/// As in ` offset0 below n by 64`, to follow the name of a flow. Empty if there is no symbol.
std::string to_string(const Scope& scope, std::span<const std::string> dim_names);

}  // namespace tilefold
