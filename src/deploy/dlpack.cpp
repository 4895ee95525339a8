#include "deploy/dlpack.h"

#include <cstring>
#include <utility>

#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold {
namespace {

constexpr std::uint8_t kBoolCode = 6;  // DLPack's header has had it only since version 0.8.

DType element_type(DLDataType type) {
  for (int known = 0; known <= static_cast<int>(DType::Float64); ++known) {
    const DLDataType same = to_dlpack(static_cast<DType>(known));
    if (std::memcmp(&same, &type, sizeof type) == 0) return static_cast<DType>(known);
  }
  fail("has an unknown element type: code {}, {} bits and {} lanes", type.code, type.bits,
       type.lanes);
}

bool is_dense(const Tensor& tensor, const std::int64_t* strides) {
  if (strides == nullptr || tensor.count() == 0) return true;
  std::int64_t dense = 1;
  for (int axis = length(tensor.shape()) - 1; axis >= 0; dense *= tensor.shape()[axis--]) {
    if (tensor.shape()[axis] != 1 && strides[axis] != dense) return false;
  }
  return true;
}

void gather(const std::byte* from, std::span<const std::int64_t> shape, const std::int64_t* strides,
            int bytes, std::byte*& to) {
  if (shape.empty()) {
    to = std::copy_n(from, bytes, to);
    return;
  }
  for (std::int64_t i = 0; i < shape.front(); ++i)
    gather(from + i * *strides * bytes, shape.subspan(1), strides + 1, bytes, to);
}

struct Exported {
  DLManagedTensor managed{};
  Tensor tensor;
  std::vector<std::int64_t> strides;
};

}  // namespace

DLDataType to_dlpack(DType type) {
  const auto with_code = [&](std::uint8_t code) {
    return DLDataType{code, static_cast<std::uint8_t>(8 * size_of(type)), 1};
  };
  if (type == DType::Bool) return with_code(kBoolCode);
  if (type == DType::BFloat16) return with_code(kDLBfloat);
  return with_code(type <= DType::Int64 ? kDLInt : type <= DType::UInt64 ? kDLUInt : kDLFloat);
}

DLManagedTensor* to_dlpack(Tensor tensor) {
  const int rank = length(tensor.shape());
  std::vector<std::int64_t> strides(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * tensor.shape()[axis];
  auto* const held = new Exported{.tensor = std::move(tensor), .strides = std::move(strides)};
  held->managed = {{.data = held->tensor.data(),
                    .device = {kDLCPU, 0},
                    .ndim = rank,
                    .dtype = to_dlpack(held->tensor.type()),
                    .shape = const_cast<std::int64_t*>(held->tensor.shape().data()),
                    .strides = held->strides.data()},
                   held,
                   [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  return &held->managed;
}

Tensor from_dlpack(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU) {
    fail("must be in host memory, but its device is of type {}",
         static_cast<int>(tensor.device.device_type));
  }
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank)
    fail("must have a rank from 0 to {}, but has rank {}", kMaxRank, tensor.ndim);
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail("has no shape: that pointer is null");
  const std::vector<std::int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
    fail("has a negative size");
  auto* const start =
      tensor.data ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  Tensor view(element_type(tensor.dtype), shape, start);
  if (start == nullptr || is_dense(view, tensor.strides)) return view;
  Tensor copy(view.type(), shape);
  auto* to = copy.data<std::byte>();
  gather(start, shape, tensor.strides, size_of(view.type()), to);
  return copy;
}

}  // namespace tilefold
