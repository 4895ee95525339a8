#include "routines/top_k.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "routines/implementation.h"
#include "routines/selectors.h"
#include "support/memory.h"
#include "support/thread_pool.h"

namespace tilefold::routines {
namespace {

/// Rows along an inner axis are copied out this many at a time, so that cache lines are used whole,
/// and in pieces of this many elements.
constexpr std::int64_t kStripWidth = 32, kPieceLength = 2048;
constexpr std::int64_t kLeastElementsOfAPart = 1 << 15;

/// Copies a matrix of elements of one size, whatever their type.
template <int kSize>
void transpose(const char* from, std::int64_t from_pitch, std::int64_t height, std::int64_t width,
               char* to, std::int64_t to_pitch) {
  constexpr std::int64_t kBand = 8;  // no more lines than one set of the cache holds
  for (std::int64_t top = 0; top < height; top += kBand) {
    for (std::int64_t x = 0; x < width; ++x) {
      const auto copy = [&](std::int64_t y) {
        std::memcpy(to + (x * to_pitch + y) * kSize, from + (y * from_pitch + x) * kSize, kSize);
      };
      if (top + kBand <= height) {
#pragma GCC unroll 8
        for (std::int64_t y = 0; y < kBand; ++y) copy(top + y);
      } else {
        for (std::int64_t y = top; y < height; ++y) copy(y);
      }
    }
  }
}

/// Neighbouring rows with one outer index.
struct Strip {
  std::int64_t first, width;
};

/// The best `k` of each row of a strip, row after row.
struct Best {
  char* values;
  std::int64_t* indices;
  std::int64_t k;
};

/// Memory for a `Best`.
struct Storage {
  std::shared_ptr<void> memory;
  Best best{};

  Storage(std::int64_t rows, std::int64_t k, int size)
      : memory(allocate(rows * k * (sizeof(std::int64_t) + size))) {
    auto* const indices = static_cast<std::int64_t*>(memory.get());
    best = {reinterpret_cast<char*>(indices + rows * k), indices, k};
  }
};

/// Top-k by offering each row in pieces.
struct LongRows {
  Rows rows;
  Offer offer;
  int size;
  decltype(&transpose<1>) transpose_elements;

  std::int64_t strips_across() const { return divide_up(rows.inner, kStripWidth); }

  Strip strip(std::int64_t number) const {
    const std::int64_t column = number % strips_across() * kStripWidth;
    return {number / strips_across() * rows.inner + column,
            std::min(kStripWidth, rows.inner - column)};
  }

  /// Selects among the elements from `begin` to `end`, with indices that count from `begin`.
  void select(Strip strip, std::int64_t begin, std::int64_t end, Best best) const {
    const char* const from = static_cast<const char*>(rows.elements) +
                             (rows.start(strip.first, rows.length) + begin * rows.inner) * size;
    const std::int64_t length = end - begin;
    if (rows.inner == 1) return offer(from, 0, length, best.k, best.values, best.indices);
    // Each piece is merged with k others, so it must be a good deal longer.
    const std::int64_t piece = std::min(length, std::max(kPieceLength, 16 * best.k));
    const std::int64_t pitch = piece + kCacheLineBytes / size;
    const std::shared_ptr<void> memory = allocate(strip.width * pitch * size);
    auto* const copies = static_cast<char*>(memory.get());
    for (std::int64_t at = 0; at < length; at += piece) {
      const std::int64_t count = std::min(piece, length - at);
      transpose_elements(from + at * rows.inner * size, rows.inner, count, strip.width, copies,
                         pitch);
      for (std::int64_t row = 0; row < strip.width; ++row) {
        offer(copies + row * pitch * size, at, at + count, best.k,
              best.values + row * best.k * size, best.indices + row * best.k);
      }
    }
  }

  /// Takes into `best` what was selected from the part of the rows that starts at `begin`.
  void merge(Strip strip, Best part, std::int64_t begin, Best best) const {
    for (std::int64_t row = 0; row < strip.width; ++row) {
      std::int64_t* const indices = best.indices + row * best.k;
      offer(part.values + row * part.k * size, begin, begin + part.k, best.k,
            best.values + row * best.k * size, indices);
      for (std::int64_t i = 0; i < std::min(best.k, begin + part.k); ++i) {
        if (indices[i] >= begin)
          indices[i] = begin + part.indices[row * part.k + indices[i] - begin];
      }
    }
  }

  /// Cuts the rows into `parts` for as many threads.
  void select_in_parts(Strip strip, int parts, Best best) const {
    if (parts == 1) return select(strip, 0, rows.length, best);
    const auto begin = [&](std::int64_t part) { return rows.length * part / parts; };
    std::vector<Storage> later;
    for (int part = 1; part < parts; ++part) {
      later.emplace_back(strip.width, std::min(rows.k, begin(part + 1) - begin(part)), size);
    }
    parallel_for(parts, parts, [&](std::int64_t part, int) {
      select(strip, begin(part), begin(part + 1), part == 0 ? best : later[part - 1].best);
    });
    for (int part = 1; part < parts; ++part) merge(strip, later[part - 1].best, begin(part), best);
  }

  void fill_outputs(Strip strip, int parts) const {
    const std::int64_t start = rows.start(strip.first, rows.k);
    const Best output{static_cast<char*>(rows.values) + start * size, rows.indices + start, rows.k};
    if (rows.inner == 1) return select_in_parts(strip, parts, output);
    const Storage found(strip.width, rows.k, size);
    select_in_parts(strip, parts, found.best);
    transpose_elements(found.best.values, rows.k, strip.width, rows.k, output.values, rows.inner);
    transpose<sizeof(std::int64_t)>(reinterpret_cast<char*>(found.best.indices), rows.k,
                                    strip.width, rows.k, reinterpret_cast<char*>(output.indices),
                                    rows.inner);
  }
};

/// Whether a row is cheapest in a lane of its own. Contiguous rows must be transposed for that, and
/// the others for an offer.
bool are_short(const Rows& rows, int size) {
  const std::int64_t most_steps = size == 8 ? 1024 : 2048;
  return rows.length <= (rows.inner == 1 ? 96 : kLongestShortRow) &&
         rows.length * rows.k <= most_steps;
}

/// How many threads a strip is worth. One merges the parts, at a cost of k for each.
int count_parts(const Rows& rows, int threads) {
  const std::int64_t by_size =
      rows.length * std::min(rows.inner, kStripWidth) / kLeastElementsOfAPart;
  const auto by_merging = static_cast<std::int64_t>(4 * std::sqrt(rows.length / rows.k));
  return std::max<std::int64_t>(1, std::min<std::int64_t>({threads, by_size, by_merging}));
}

}  // namespace

Offer offer_function(DType type, bool largest) {
  return TILEFOLD_FOR_THIS_PROCESSOR(selectors(type, largest)).offer;
}

void top_k(const TopK& options, const Tensor& input, const Tensor& values, const Tensor& indices,
           int threads) {
  const auto [outer, length, inner] = around_axis(input, options.axis);
  const Rows rows{input.data(), values.data(), indices.data<std::int64_t>(),
                  length,       inner,         values.shape()[options.axis]};
  ensure(rows.k <= length, "k exceeds the length of its axis");
  const Selectors select = TILEFOLD_FOR_THIS_PROCESSOR(selectors(input.type(), options.largest));
  const int size = size_of(input.type());
  if (are_short(rows, size)) {
    return for_ranges(
        outer * inner, length * rows.k, threads,
        [&](std::int64_t begin, std::int64_t end) { select.short_rows(rows, begin, end); });
  }

  const LongRows job{rows, select.offer, size, with_element_type(input.type(), []<typename T>(T) {
                       return &transpose<sizeof(T)>;
                     })};
  // Threads take whole strips, and then share each of those that are too few to go round.
  const int parts = count_parts(rows, threads);
  const std::int64_t strips = outer * job.strips_across();
  const std::int64_t shared = strips % threads < parts ? strips % threads : 0;
  for_ranges(strips - shared, length * std::min(inner, kStripWidth), threads,
             [&](std::int64_t begin, std::int64_t end) {
               for (std::int64_t i = begin; i < end; ++i) job.fill_outputs(job.strip(i), 1);
             });
  for (std::int64_t i = strips - shared; i < strips; ++i) job.fill_outputs(job.strip(i), parts);
}

}  // namespace tilefold::routines
