#include <algorithm>

#include "routines/implementation.h"
#include "support/element.h"

namespace tilefold::routines {
namespace {

template <typename T>
void scatter_elements(Scatter::Kind kind, const Tensor& data, const Tensor& indices,
                      const Tensor& updates, const Tensor& output, int threads) {
  using Number = Widened<T>;
  for_ranges(data.count(), 1, threads, [&](std::int64_t begin, std::int64_t end) {
    std::transform(data.data<T>() + begin, data.data<T>() + end, output.data<T>() + begin,
                   canonical<T>);
  });

  // One thread applies the updates, since their order matters wherever indices repeat.
  const auto update = [&](auto combine) {
    const std::int64_t width = data.shape()[1];
    for (std::int64_t row = 0; row < indices.count(); ++row) {
      const T* const from = updates.data<T>() + row * width;
      T* const to = output.data<T>() + indices.data<std::int64_t>()[row] * width;
      for (std::int64_t i = 0; i < width; ++i) to[i] = combine(to[i], canonical(from[i]));
    }
  };
  const auto total = [](T element) { return static_cast<Total<Number>>(widen(element)); };
  const auto is_nan = [](T element) { return widen(element) != widen(element); };
  switch (kind) {
    case Scatter::Kind::Replace: return update([](T, T b) { return b; });
    case Scatter::Kind::Add:
      return update([&](T a, T b) { return narrow<T>(total(a) + total(b)); });
    case Scatter::Kind::Mul:
      return update([&](T a, T b) { return narrow<T>(total(a) * total(b)); });
    case Scatter::Kind::Min:
      return update([&](T a, T b) { return widen(b) < widen(a) || is_nan(b) ? b : a; });
    case Scatter::Kind::Max:
      return update([&](T a, T b) { return widen(a) < widen(b) || is_nan(b) ? b : a; });
  }
}

template <typename T>
void check_each(const CheckIndices& options, const Tensor& indices, std::int64_t size,
                const Tensor& output) {
  const std::int64_t least = options.wrap_negative ? -size : 0;
  const T* const from = indices.data<T>();
  auto* const to = output.data<std::int64_t>();
  for (std::int64_t i = 0, count = indices.count(); i < count; ++i) {
    const std::int64_t index = from[i];
    if (index < least || index >= size) {
      if (size == 0) fail("index {} is out of range: the axis is empty", index);
      fail("index {} is out of range: an axis of size {} takes {} to {}", index, size, least,
           size - 1);
    }
    to[i] = index < 0 ? index + size : index;
  }
}

}  // namespace

void scatter(const Scatter& options, const Tensor& data, const Tensor& indices,
             const Tensor& updates, const Tensor& output, int threads) {
  with_element_type(data.type(), [&]<typename T>(T) {
    scatter_elements<T>(options.kind, data, indices, updates, output, threads);
  });
}

void check_indices(const CheckIndices& options, const Tensor& indices, std::int64_t size,
                   const Tensor& output) {
  const auto check =
      indices.type() == DType::Int32 ? check_each<std::int32_t> : check_each<std::int64_t>;
  check(options, indices, size, output);
}

}  // namespace tilefold::routines
