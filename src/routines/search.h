#pragma once

// Finds the elements that may be among the best k. A *bar* is a key that k elements are known to
// reach, so that whatever lies below it is out. The art is to have a high bar early.

#include <algorithm>
#include <bit>
#include <cmath>

#include "routines/candidates.h"

TILEFOLD_BEGIN_VECTOR_CODE

/// How many elements are compared before one branch on the outcome.
constexpr std::int64_t kStep = 64;

/// How many candidates beyond k are not worth another round of pruning.
constexpr std::int64_t slack(std::int64_t k) { return 4 + k / 8; }
/// Up to this many candidates are sorted without pruning.
constexpr std::int64_t few(std::int64_t k) { return k + 4 * slack(k); }
/// With this many it is time to prune.
constexpr std::int64_t crowd(std::int64_t k) { return 2 * k + kStep; }
/// A step may overshoot the crowd, and padding follows.
constexpr std::int64_t room(std::int64_t k) { return crowd(k) + kStep + kVectorBytes; }

/// Skips whole steps in which nothing passes, and returns where it stopped.
template <typename Order, typename Key>
std::int64_t skip(Filter<Order> passes, const Key* elements, std::int64_t at, std::int64_t end) {
  for (; at + kStep <= end; at += kStep) {
    auto any = passes(elements + at);
#pragma GCC unroll 32
    for (int i = kLanes<Key>; i < kStep; i += kLanes<Key>) any |= passes(elements + at + i);
    if (lane_bits(any) != 0) break;
  }
  return at;
}

template <typename Order, typename Key = typename Order::Key>
struct Search {
  Order order;
  const Key* elements;
  std::int64_t k;
  Candidates<Key> found;
  Key bar = kWorst<Key>;
  bool ties_lose = false;  ///< whether the k that reach the bar all come earlier

  void raise(Key key, bool earlier) {
    if (key < bar) return;
    ties_lose = earlier || (ties_lose && key == bar);
    bar = key;
  }
  bool takes_all() const { return bar == kWorst<Key> && !ties_lose; }
  /// The greatest key that is out, unless all are taken.
  Key out() const { return ties_lose ? bar : bar - 1; }

  void take_all(std::int64_t at, std::int64_t end) {
    const Order by = order;
    const Key* const from = elements + at;
    Key* const keys = found.keys + found.count;
    Place* const places = found.places + found.count;
    const std::int64_t count = end - at;
    std::int64_t i = 0;
    for (; i + kLanes<Key> <= count; i += kLanes<Key>) write(keys + i, by.key(load(from + i)));
    for (; i < count; ++i) keys[i] = by.key(read<Key>(from + i));
    for (i = 0; i < count; ++i) places[i] = at + i;
    found.count += count;
  }

  /// Takes what passes the bar. Returns `end`, or where it stopped because of a crowd.
  std::int64_t collect(std::int64_t at, std::int64_t end) {
    if (takes_all()) {
      end = std::min(end, at + crowd(k) - found.count);
      take_all(at, end);
      return end;
    }
    // Copies, which the stores below cannot alias.
    const Order by = order;
    const Key limit = out();
    const Key* const from = elements;
    Candidates<Key> to = found;
    const Filter<Order> passes(by, limit);
    for (; to.count < crowd(k) && (at = skip(passes, from, at, end)) < end; at += kStep) {
      const std::int64_t count = std::min(kStep, end - at);
      std::uint64_t hits = 0;
      std::int64_t i = 0;
      for (; i + kLanes<Key> <= count; i += kLanes<Key>) {
        hits |= std::uint64_t{lane_bits(passes(from + at + i))} << i;
      }
      for (; i < count; ++i) hits |= std::uint64_t{by.key(read<Key>(from + at + i)) > limit} << i;
      for (; hits != 0; hits &= hits - 1) {
        const std::int64_t place = at + std::countr_zero(hits);
        to.keys[to.count] = by.key(read<Key>(from + place));
        to.places[to.count++] = place;
      }
    }
    found.count = to.count;
    return std::min(at, end);
  }

  void collect_and_prune(std::int64_t at, std::int64_t end) {
    while (at < end) {
      if (found.count >= crowd(k)) raise(found.prune(k, slack(k)), true);
      at = collect(at, end);
    }
  }

  /// One pass finds the maximum of each lane in each group of vectors. The k-th of those is a high
  /// bar, and only about k groups reach it. `maxima` has two vectors for each of `most_groups`.
  void sieve(std::int64_t at, std::int64_t end, Key* maxima, std::int64_t most_groups) {
    const std::int64_t vectors = (end - at) / kLanes<Key>;
    // Longer groups make the bar cheaper to find, and the visits dearer.
    const auto balanced = static_cast<std::int64_t>(std::sqrt(static_cast<float>(vectors) / k));
    const std::int64_t group =
        std::bit_ceil<std::uint64_t>(std::max(balanced, divide_up(vectors, most_groups)));
    const std::int64_t groups = vectors / group, stride = group * kLanes<Key>;
    if (groups * kLanes<Key> <= k) return collect_and_prune(at, end);

    const Order by = order;
    for (std::int64_t g = 0; g < groups; ++g) {
      write(maxima + g * kLanes<Key>, lane_maxima(by, elements + at + g * stride, group));
    }
    // Eight times k maxima give nearly as high a bar as all of them, and sooner.
    const std::int64_t sets = divide_up(8 * k, kLanes<Key>);
    const bool fold = sets <= groups / 2;
    Key* const folded = maxima + groups * kLanes<Key>;
    for (std::int64_t set = 0; fold && set < sets; ++set) {
      write(folded + set * kLanes<Key>, maxima_of_set(maxima, groups, set, sets));
    }
    raise(find_bar(fold ? folded : maxima, fold ? sets : groups, k, slack(k)), false);
    if (stride < kStep || takes_all()) return collect_and_prune(at, end);
    for (std::int64_t first = 0; first < groups; first += 64) {
      const Key limit = out();
      std::uint64_t hits = 0;
      for (std::int64_t g = std::min(groups, first + 64); g-- > first;) {
        hits = 2 * hits + (lane_bits(load(maxima + g * kLanes<Key>) > limit) != 0);
      }
      for (; hits != 0; hits &= hits - 1) {
        const std::int64_t start = at + (first + std::countr_zero(hits)) * stride;
        collect_and_prune(start, start + stride);
      }
    }
    collect_and_prune(at + groups * stride, end);
  }
};

TILEFOLD_END_VECTOR_CODE
