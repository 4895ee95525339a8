#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>

#include "tilefold/tensor.h"

namespace tilefold {

/// (values) -> (values, int64 indices), best first; k is the outputs' size along `axis`. Ties go to
/// the lower index, and NaN ranks highest.
struct TopK {
  int axis = 0;
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

/// (values) -> (running sums or products).
struct Scan {
  enum class Kind : std::uint8_t { Sum, Product };
  Kind kind = Kind::Sum;
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
  bool operator==(const Scan&) const = default;
};

/// (data [rows, width], int64 indices [n], updates [n, width]) -> (data with each row of updates
/// combined, in order, into the row that its index names). The indices are in range.
struct Scatter {
  enum class Kind : std::uint8_t { Replace, Add, Mul, Min, Max };
  Kind kind = Kind::Replace;
  bool operator==(const Scatter&) const = default;
};

/// (int32 or int64 indices, int64 size of rank 0) -> (int64 indices in [0, size)). An index out of
/// range is an Error that gives it and the range.
struct CheckIndices {
  bool wrap_negative = true;
  bool operator==(const CheckIndices&) const = default;
};

/// Work that is a library function and not generated code.
using Routine = std::variant<TopK, Scan, Scatter, CheckIndices>;

/// Fills `outputs`, which have their shapes already. The result does not depend on `threads`.
void run(const Routine& routine, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
         int threads);

std::string to_string(const Routine& routine);

}  // namespace tilefold
