#include "routines/top_k.h"

#include <algorithm>
#include <vector>

#include "routines/implementation.h"

namespace tilefold::routines {
namespace {

template <typename T>
void top_k_rows(const TopK& options, const Tensor& input, const Tensor& values,
                const Tensor& indices, std::int64_t begin, std::int64_t end) {
  const auto [outer, length, inner] = around_axis(input, options.axis);
  const std::int64_t k = values.shape()[options.axis];
  const Offer offer = offer_function(input.type(), options.largest);
  std::vector<T> gathered(inner > 1 ? length : 0), best(k);
  std::vector<std::int64_t> places(k);
  for (std::int64_t r = begin; r < end; ++r) {
    const T* row = input.data<T>() + r / inner * length * inner + r % inner;
    if (inner > 1) {
      for (std::int64_t i = 0; i < length; ++i) gathered[i] = row[i * inner];
      row = gathered.data();
    }
    offer(row, 0, length, k, best.data(), places.data());
    const std::int64_t first = r / inner * k * inner + r % inner;
    for (std::int64_t i = 0; i < k; ++i) {
      values.data<T>()[first + i * inner] = best[i];
      indices.data<std::int64_t>()[first + i * inner] = places[i];
    }
  }
}

}  // namespace

Offer offer_function(DType type, bool largest) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return avx2::offer_function(type, largest);
#endif
  return baseline::offer_function(type, largest);
}

void top_k(const TopK& options, const Tensor& input, const Tensor& values, const Tensor& indices,
           int threads) {
  const AroundAxis around = around_axis(input, options.axis);
  ensure(values.shape()[options.axis] <= around.length, "k exceeds the length of its axis");
  const auto rows = with_element_type(input.type(), []<typename T>(T) { return &top_k_rows<T>; });
  for_ranges(around.outer * around.inner, around.length, threads,
             [&](std::int64_t begin, std::int64_t end) {
               rows(options, input, values, indices, begin, end);
             });
}

}  // namespace tilefold::routines
