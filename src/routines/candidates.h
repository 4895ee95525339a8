#pragma once

// Selecting and sorting among keys, of which the greater is the better. Nothing here branches on a
// single comparison, since the processor would guess half of them wrong.

#include <algorithm>
#include <array>

#include "routines/implementation.h"
#include "routines/order.h"
#include "routines/radix_sort.h"

TILEFOLD_BEGIN_VECTOR_CODE

/// Up to this many keys, comparing all pairs is faster than a radix sort.
constexpr std::int64_t kMostSortedByRank = 192;

template <typename Key>
std::int64_t count_above(const Key* keys, std::int64_t vectors, Key bound) {
  constexpr std::int64_t kRun = 127;  // what the narrowest lane can count
  std::int64_t total = 0;
  for (std::int64_t first = 0; first < vectors; first += kRun) {
    Vector<Key> counts{};
    const std::int64_t last = std::min(vectors, first + kRun);
#pragma GCC unroll 4
    for (std::int64_t v = first; v < last; ++v) counts -= load(keys + v * kLanes<Key>) > bound;
    std::common_type_t<Key, int> sum = 0;
#pragma GCC unroll 32
    for (int lane = 0; lane < kLanes<Key>; ++lane) sum += counts[lane];
    total += sum;
  }
  return total;
}

/// Deals the vectors out to `sets` in turn, and returns the maximum of each lane in one set.
template <typename Key>
Vector<Key> maxima_of_set(const Key* keys, std::int64_t vectors, std::int64_t set,
                          std::int64_t sets) {
  Vector<Key> maxima = splat(kWorst<Key>);
  for (std::int64_t v = set; v < vectors; v += sets) {
    maxima = greater(maxima, load(keys + v * kLanes<Key>));
  }
  return maxima;
}

/// A bar that at least `k` keys reach, and that at most `k + slack` exceed. The keys fill whole
/// vectors, and there are at least `k`.
template <typename Key>
Key find_bar(const Key* keys, std::int64_t vectors, std::int64_t k, std::int64_t slack) {
  // Of k or more disjoint sets, each has a key that reaches the least of their maxima.
  const std::int64_t sets = divide_up(k, kLanes<Key>);
  Vector<Key> lows = splat(kBest<Key>), highs = splat(kWorst<Key>);
  for (std::int64_t set = 0; set < sets; ++set) {
    const Vector<Key> maxima = maxima_of_set(keys, vectors, set, sets);
    lows = lesser(lows, maxima);
    highs = greater(highs, maxima);
  }
  Key low = ~greatest_lane<Key>(~lows), high = greatest_lane<Key>(highs);
  if (k == 1) return high;
  while (low < high) {
    const Key middle = (low & high) + ((low ^ high) >> 1);
    const std::int64_t count = count_above(keys, vectors, middle);
    const bool enough = count >= k;
    low = enough ? middle + 1 : low;
    high = enough ? high : middle;
    if (static_cast<std::uint64_t>(count - k) <= static_cast<std::uint64_t>(slack)) break;
  }
  return low;
}

/// Elements that may be among the best, in the order of their places.
template <typename Key>
struct Candidates {
  Key* keys;  ///< with room for a vector after the last
  Place* places;
  std::int64_t count = 0;

  /// Fills the last vector, and returns how many there are.
  std::int64_t pad() {
    write(keys + count, splat(kWorst<Key>));
    return divide_up(count, kLanes<Key>);
  }

  /// Drops all but the best `k` and at most `slack` more. Returns a bar that all the rest reach.
  Key prune(std::int64_t k, std::int64_t slack) {
    const std::int64_t vectors = pad();
    const Key bar = find_bar(keys, vectors, k, slack);
    std::int64_t ties = k - count_above(keys, vectors, bar), kept = 0;
    for (std::int64_t i = 0, end = count; i < end; ++i) {
      const Key key = keys[i];
      keys[kept] = key;
      places[kept] = places[i];
      kept +=
          static_cast<int>(key > bar) | (static_cast<int>(key == bar) & static_cast<int>(ties > 0));
      ties -= key == bar;
    }
    count = kept;
    return bar;
  }

  /// Returns the places best first, ties in their order. `spare` has room for as many candidates.
  const Place* sort(const Candidates& spare) {
    if (count <= 1) return places;
    if (count > kMostSortedByRank) return radix_sort(keys, places, spare.keys, spare.places, count);
    pad();
    Vector<Key> lanes;
#pragma GCC unroll 32
    for (int lane = 0; lane < kLanes<Key>; ++lane) lanes[lane] = lane;
    // A key's rank is the number of greater keys, and of equal ones before it.
    for (std::int64_t first = 0; first < count; first += kLanes<Key>) {
      const std::int64_t last = std::min(count, first + kLanes<Key>);
      const Vector<Key> own = load(keys + first);
      using Ranks = Vector<std::make_unsigned_t<Key>>;
      Ranks ranks = splat<std::make_unsigned_t<Key>>(first);
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < first; ++i) ranks += reinterpret_cast<Ranks>(own > keys[i]);
      for (std::int64_t i = first; i < last; ++i) {
        const auto tie_before = (own == keys[i]) & (lanes > static_cast<Key>(i - first));
        ranks -= reinterpret_cast<Ranks>((own < keys[i]) | tie_before);
      }
#pragma GCC unroll 4
      for (std::int64_t i = last; i < count; ++i) ranks -= reinterpret_cast<Ranks>(own < keys[i]);
      std::array<std::make_unsigned_t<Key>, kLanes<Key>> rank;
      write(rank.data(), ranks);
      for (std::int64_t i = first; i < last; ++i) spare.places[rank[i - first]] = places[i];
    }
    return spare.places;
  }
};

TILEFOLD_END_VECTOR_CODE
