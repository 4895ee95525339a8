#pragma once

// Top-k of short rows, a row in each lane, by an insertion sort without branches.

#include <algorithm>
#include <array>

#include "routines/order.h"
#include "routines/selectors.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename Key>
struct Ranked {
  Vector<Key> keys, indices;
};

/// Leaves the best `k` of `length` vectors, which lie `stride` elements apart, in `best`.
template <typename Order, typename Key>
void insert_all(Order order, const Key* elements, std::int64_t stride, std::int64_t length,
                std::int64_t k, Ranked<Key>* best) {
  for (std::int64_t i = 0; i < length; ++i) {
    const Vector<Key> keys = order.key(load(elements + i * stride));
    const Vector<Key> index = splat(static_cast<Key>(i));
    // From the last slot up. `entering` is what the slot holds unless the one above moves down.
    std::int64_t slot = std::min(i, k - 1);
    Ranked<Key> entering{keys, index};
    if (i >= k) {
      const Ranked<Key> last = best[slot];
      entering = {greater(keys, last.keys), keys > last.keys ? index : last.indices};
    }
    for (; slot > 0; --slot) {
      const Ranked<Key> above = best[slot - 1];
      const auto beaten = keys > above.keys;
      best[slot] = {lesser(above.keys, entering.keys), beaten ? above.indices : entering.indices};
      entering = {greater(keys, above.keys), beaten ? index : above.indices};
    }
    best[0] = entering;
  }
}

template <typename Order>
void select_short_rows(Order order, const Rows& rows, std::int64_t begin, std::int64_t end) {
  using Key = typename Order::Key;
  constexpr std::int64_t kWidth = kLanes<Key>;
  const auto* const elements = static_cast<const Key*>(rows.elements);
  auto* const values = static_cast<Key*>(rows.values);
  std::int64_t* const indices = rows.indices;
  const std::int64_t length = rows.length, inner = rows.inner, k = rows.k;

  std::array<Key, kLongestShortRow * kWidth> transposed;
  std::array<Ranked<Key>, kLongestShortRow> best;
  std::int64_t outer = begin / inner, column = begin % inner;
  for (std::int64_t row = begin; row < end; row += kWidth) {
    const std::int64_t count = std::min(kWidth, end - row);
    const bool side_by_side = column + kWidth <= inner;
    std::array<std::int64_t, kWidth> from, to;
    for (std::int64_t lane = 0; lane < count; ++lane) {
      from[lane] = outer * length * inner + column;
      to[lane] = outer * k * inner + column;
      if (++column == inner) column = 0, ++outer;
    }
    if (side_by_side) {
      insert_all(order, elements + from[0], inner, length, k, best.data());
    } else {
      for (std::int64_t lane = count; lane < kWidth; ++lane) from[lane] = from[0];
      for (std::int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 32
        for (std::int64_t lane = 0; lane < kWidth; ++lane) {
          transposed[i * kWidth + lane] = read<Key>(elements + from[lane] + i * inner);
        }
      }
      insert_all(order, transposed.data(), kWidth, length, k, best.data());
    }
    for (std::int64_t slot = 0; slot < k; ++slot) {
      std::array<std::make_unsigned_t<Key>, kWidth> found;
      write(found.data(), best[slot].indices);
      for (std::int64_t lane = 0; lane < count; ++lane) {
        const Key bits = read<Key>(elements + from[lane] + found[lane] * inner);
        write(values + to[lane] + slot * inner, output_bits<Order>(bits));
        indices[to[lane] + slot * inner] = found[lane];
      }
    }
  }
}

TILEFOLD_END_VECTOR_CODE
