#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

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

/// Adds narrow updates to wide totals. Runs of updates go into tables of their own, and the runs
/// depend on the sizes alone, so the thread count cannot change the rounding.
template <typename T>
void accumulate_rows(const Tensor& data, const Tensor& indices, const Tensor& updates,
                     const Tensor& output, int threads) {
  using Sum = Total<Widened<T>>;
  constexpr std::int64_t kMostRuns = 16, kUpdatesPerTotal = 32, kLeastRun = 1 << 15;
  constexpr std::int64_t kCacheLine = 64 / sizeof(Sum);  // between tables, so that none is shared
  const std::int64_t width = data.shape()[1], rows = indices.count(), count = data.count();
  const std::int64_t runs = std::clamp<std::int64_t>(
      updates.count() / std::max(count * kUpdatesPerTotal, kLeastRun), 1, kMostRuns);
  const std::int64_t run = divide_up(rows, runs), stride = count + kCacheLine;

  std::vector<Sum> tables((runs - 1) * stride);
  Sum* const totals = output.data<Sum>();
  std::copy_n(data.data<Sum>(), count, totals);
  for_ranges(runs, run * width, threads, [&, width](std::int64_t begin, std::int64_t end) {
    const auto* const places = indices.data<std::int64_t>();
    const T* const added = updates.data<T>();
    for (std::int64_t k = begin; k < end; ++k) {
      Sum* const table = k == 0 ? totals : &tables[(k - 1) * stride];
      const std::int64_t past = std::min((k + 1) * run, rows);
      for (std::int64_t row = k * run; row < past; ++row) {
        Sum* const to = table + places[row] * width;
        const T* const from = added + row * width;
        for (std::int64_t i = 0; i < width; ++i) to[i] += static_cast<Sum>(widen(from[i]));
      }
    }
  });
  for (std::int64_t k = 1; k < runs; ++k) {
    std::transform(totals, totals + count, &tables[(k - 1) * stride], totals, std::plus());
  }
}

template <typename T>
void check_each(const CheckIndices& options, const Tensor& indices, std::int64_t size,
                const Tensor& output, int threads) {
  const std::int64_t least = options.wrap_negative ? -size : 0;
  const std::span<const T> all(indices.data<T>(), indices.count());
  std::atomic<bool> has_stray = false;
  for_ranges(indices.count(), 1, threads, [&, least, size](std::int64_t begin, std::int64_t end) {
    // An index out of range sets the top bit, which keeps branches out of the loop.
    std::uint64_t margins = 0;
    auto* to = output.data<std::uint64_t>() + begin;
    for (const std::int64_t index : all.subspan(begin, end - begin)) {
      const auto bits = static_cast<std::uint64_t>(index);
      margins |= (bits - least) | (size - 1 - bits);
      *to++ = bits + (size & (index >> 63));
    }
    if (static_cast<std::int64_t>(margins) < 0) has_stray = true;
  });
  if (!has_stray) return;
  const std::int64_t index =
      *std::ranges::find_if(all, [&](std::int64_t each) { return each < least || each >= size; });
  if (size == 0) fail("index {} is out of range: the axis is empty", index);
  fail("index {} is out of range: an axis of size {} takes {} to {}", index, size, least, size - 1);
}

}  // namespace

void scatter(const Scatter& options, const Tensor& data, const Tensor& indices,
             const Tensor& updates, const Tensor& output, int threads) {
  with_element_type(updates.type(), [&]<typename T>(T) {
    if (updates.type() != data.type()) {
      return accumulate_rows<T>(data, indices, updates, output, threads);
    }
    scatter_elements<T>(options.kind, data, indices, updates, output, threads);
  });
}

void check_indices(const CheckIndices& options, const Tensor& indices, std::int64_t size,
                   const Tensor& output, int threads) {
  const auto check =
      indices.type() == DType::Int32 ? check_each<std::int32_t> : check_each<std::int64_t>;
  check(options, indices, size, output, threads);
}

}  // namespace tilefold::routines
