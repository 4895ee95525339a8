#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace tilefold {

/// An element type. A Bool is one byte, and any byte but 0 is true.
enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// The name that NumPy uses, such as "float32".
std::string_view name(DType type);

/// The bytes of one element.
int size_of(DType type);

/// A dense row-major array in host memory. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;

  /// Allocates elements, which start undefined.
  Tensor(DType type, std::vector<std::int64_t> shape);

  /// Wraps elements without copying them. `owner` keeps them alive; without one the caller does.
  Tensor(DType type, std::vector<std::int64_t> shape, void* data,
         std::shared_ptr<const void> owner = nullptr);

  DType type() const { return type_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::int64_t count() const { return count_; }
  std::size_t bytes() const { return static_cast<std::size_t>(count_) * size_of(type_); }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  template <typename T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  DType type_ = DType::Float32;
  std::vector<std::int64_t> shape_;
  std::int64_t count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace tilefold
