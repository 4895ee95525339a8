#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "routines/implementation.h"
#include "support/element.h"

namespace tilefold::routines {
namespace {

/// How many elements one vectorised test can skip.
constexpr std::int64_t kBlock = 32;

struct Candidate {
  std::uint64_t rank;  ///< the greater the better
  std::int64_t index;

  /// Whether this one comes first in the result.
  bool operator<(const Candidate& other) const {
    return rank != other.rank ? rank > other.rank : index < other.index;
  }
};

/// An integer that orders as `value` does, with the zeros equal and every NaN at the top.
template <typename Number>
std::uint64_t order_key(Number value) {
  constexpr std::uint64_t kSign = 1ULL << 63U;
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(value)) return ~0ULL;
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(value) + 0.0);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<std::uint64_t>(value) ^ (std::is_signed_v<Number> ? kSign : 0);
  }
}

/// Keeps the best `k`, with the worst of them last.
void prune(std::vector<Candidate>& candidates, std::int64_t k) {
  std::nth_element(candidates.begin(), candidates.begin() + (k - 1), candidates.end());
  candidates.resize(k);
}

/// Leaves the best `k` of a row in `candidates`, best first. Pruning waits until there are twice as
/// many, so it costs a constant for each candidate even where every element is one.
template <bool kLargest, typename T>
void select_best(const T* row, std::int64_t length, std::int64_t k,
                 std::vector<Candidate>& candidates) {
  const auto admit = [&](std::int64_t index) {
    const std::uint64_t key = order_key(widen(row[index]));
    candidates.push_back({kLargest ? key : ~key, index});
  };
  // Negated, so that a NaN on either side passes and its rank decides.
  const auto may_beat = [](T element, Widened<T> threshold) {
    return kLargest ? !(widen(element) <= threshold) : !(widen(element) >= threshold);
  };

  candidates.clear();
  for (std::int64_t index = 0; index < k; ++index) admit(index);
  prune(candidates, k);
  Widened<T> threshold = widen(row[candidates.back().index]);
  for (std::int64_t begin = k; begin < length; begin += kBlock) {
    if (begin + kBlock <= length) {
      int hits = 0;
      for (int i = 0; i < kBlock; ++i) hits |= may_beat(row[begin + i], threshold);
      if (hits == 0) continue;
    }
    for (std::int64_t index = begin; index < std::min(begin + kBlock, length); ++index) {
      if (may_beat(row[index], threshold)) admit(index);
    }
    if (std::ssize(candidates) >= 2 * k) {
      prune(candidates, k);
      threshold = widen(row[candidates.back().index]);
    }
  }
  prune(candidates, k);
  std::sort(candidates.begin(), candidates.end());
}

template <typename T>
void top_k_rows(const TopK& options, const Tensor& input, const Tensor& values,
                const Tensor& indices, std::int64_t begin, std::int64_t end) {
  const auto [outer, length, inner] = around_axis(input, options.axis);
  const std::int64_t k = values.shape()[options.axis];
  const auto select = options.largest ? select_best<true, T> : select_best<false, T>;
  std::vector<Candidate> best;
  std::vector<T> gathered(inner > 1 ? length : 0);
  for (std::int64_t r = begin; r < end; ++r) {
    const T* row = input.data<T>() + r / inner * length * inner + r % inner;
    if (inner > 1) {
      for (std::int64_t i = 0; i < length; ++i) gathered[i] = row[i * inner];
      row = gathered.data();
    }
    select(row, length, k, best);
    const std::int64_t first = r / inner * k * inner + r % inner;
    for (std::int64_t i = 0; i < k; ++i) {
      values.data<T>()[first + i * inner] = canonical(row[best[i].index]);
      indices.data<std::int64_t>()[first + i * inner] = best[i].index;
    }
  }
}

}  // namespace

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
