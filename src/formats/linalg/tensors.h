#pragma once

// Ops on whole tensors.

#include <cstdint>
#include <string>
#include <vector>

#include "formats/linalg/block.h"

namespace tilefold::linalg {

struct TensorValue {
  std::string name;
  DType type = DType::Float32;
  Shape shape;
};

std::string type_of(const TensorValue& tensor);
/// As in `%a, %b : tensor<f32>, tensor<i1>`.
std::string names_and_types(const std::vector<TensorValue>& tensors);

/// The positions that a slice takes along one axis.
struct Range {
  Size start, count;
  std::int64_t step = 1;

  bool operator==(const Range&) const = default;
};

std::vector<Range> whole_ranges(const Shape& shape);
Shape counts(const std::vector<Range>& ranges);

TensorValue empty(Block& block, DType type, const Shape& shape);
TensorValue filled(Block& block, const Value& value, const Shape& shape);
/// For a tensor of any rank that has one element.
Value only_element(Block& block, const TensorValue& tensor);

/// For a shape that has the same sizes when the program runs, though more or fewer are fixed.
TensorValue cast(Block& block, const TensorValue& tensor, const Shape& shape);
TensorValue reshape(Block& block, const TensorValue& tensor, const Shape& shape);

TensorValue extract_slice(Block& block, const TensorValue& whole, const std::vector<Range>& ranges);
TensorValue insert_slice(Block& block, const TensorValue& part, const TensorValue& whole,
                         const std::vector<Range>& ranges);
/// The result has `shape`, and holds `tensor` at `ranges`.
TensorValue pad(Block& block, const TensorValue& tensor, const std::vector<Range>& ranges,
                const Shape& shape, const Value& fill);
TensorValue concat(Block& block, const std::vector<TensorValue>& pieces, int axis,
                   const Shape& shape);

}  // namespace tilefold::linalg
