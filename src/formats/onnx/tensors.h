#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "formats/onnx/storage.h"
#include "tilefold/tensor.h"

namespace tilefold::onnx {

/// Something well formed that tilefold cannot hold. It is an error only where it is used.
struct Unsupported {
  std::string what;  ///< as in "element type STRING"
};

/// The type that a TensorProto.DataType stands for.
std::variant<DType, Unsupported> element_type(std::int64_t code);

struct NamedTensor {
  std::string name;
  std::variant<Tensor, Unsupported> contents;
};

/// Reads a TensorProto that lies within `storage.model()`.
NamedTensor read_tensor(std::string_view bytes, Storage& storage);
/// Reads a SparseTensorProto into a dense tensor.
NamedTensor read_sparse_tensor(std::string_view bytes, Storage& storage);

}  // namespace tilefold::onnx
