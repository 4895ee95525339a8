#pragma once

#include <optional>
#include <string>

#include "tilefold/tensor.h"

namespace tilefold::cli {

struct Comparison {
  bool agrees = false;
  std::string remark;
};

/// Integers must be equal, and so must infinities and NaNs. Other floats may differ by `tolerance`
/// times the largest finite magnitude in `expected`; the default depends on the type.
Comparison compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance);

}  // namespace tilefold::cli
