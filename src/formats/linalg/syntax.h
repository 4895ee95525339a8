#pragma once

// How MLIR spells types, numbers and strings.

#include <string>
#include <string_view>
#include <vector>

#include "shape/size.h"
#include "support/containers.h"
#include "support/scalar.h"

namespace tilefold::linalg {

int bit_width(DType type);

/// Integers are signless: the ops say how to read them.
std::string element_type(DType type);
std::string tensor_type(DType type, const Shape& shape);

/// A number that MLIR reads back with the same bits.
std::string literal(Scalar scalar);
/// A `dense<...>` attribute without its type.
std::string dense_literal(const Tensor& tensor);
std::string string_literal(std::string_view text);

/// Separated by commas.
std::string listed(const std::vector<std::string>& items);

template <typename Items, typename Print>
std::string listed(const Items& items, const Print& print) {
  return listed(mapped(items, print));
}

}  // namespace tilefold::linalg
