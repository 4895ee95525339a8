#pragma once

// Takes a piece of a row into its best k. A *bar* is a key that k elements are known to reach, so
// that whatever lies below it is out. The elements over the bar are collected, sorted, and merged
// with those held. The work lies in having a high bar early.

#include <bit>
#include <cmath>
#include <memory>

#include "routines/candidates.h"
#include "routines/top_k.h"
#include "support/element.h"

TILEFOLD_BEGIN_VECTOR_CODE

/// How many elements are compared before one branch on the outcome.
constexpr std::int64_t kStep = 64;
/// A segment is sieved at once: its maxima fit the stack, and its elements stay in the cache.
constexpr std::int64_t kMaximaVectors = 512, kSegmentVectors = 64 * kMaximaVectors;

/// How many candidates beyond k are not worth pruning.
constexpr std::int64_t slack(std::int64_t k) { return 4 + k / 8; }
/// With this many candidates it is time to prune.
constexpr std::int64_t crowd(std::int64_t k) { return 2 * k + kStep; }
/// A step may overshoot the crowd, and padding follows.
constexpr std::int64_t room(std::int64_t k) { return crowd(k) + kStep + kVectorBytes; }

/// The search for the elements of one segment that may be among the best `k`.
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
    Key* const keys = found.keys + found.count;
    Place* const places = found.places + found.count;
    const std::int64_t count = end - at;
    std::int64_t i = 0;
    for (; i + kLanes<Key> <= count; i += kLanes<Key>)
      write(keys + i, by.key(load(elements + at + i)));
    for (; i < count; ++i) keys[i] = by.key(read<Key>(elements + at + i));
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
    const Order by = order;
    const Key limit = out();
    const Key* const from = elements;
    Candidates<Key> to = found;
    for (; at < end && to.count < crowd(k); at += kStep) {
      std::uint64_t hits = 0;
      std::int64_t i = 0;
      const std::int64_t count = std::min(kStep, end - at);
      for (; i + kLanes<Key> <= count; i += kLanes<Key>) {
        hits |= std::uint64_t{lane_bits(by.key(load(from + at + i)) > limit)} << i;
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

  /// One pass without branches finds the maximum of each lane in each group of vectors. The k-th
  /// of those is a high bar, and only about k groups reach it.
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
      const Key* const from = elements + at + g * stride;
      Vector<Key> best = splat(kWorst<Key>);
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < stride; i += kLanes<Key>)
        best = greater(best, by.key(load(from + i)));
      write(maxima + g * kLanes<Key>, best);
    }
    raise(find_bar(maxima, groups, k, slack(k)), false);
    if (stride < kStep) return collect_and_prune(at, end);
    for (std::int64_t g = 0; g < groups; ++g, at += stride) {
      if (takes_all() || lane_bits(load(maxima + g * kLanes<Key>) > out()) != 0) {
        collect_and_prune(at, at + stride);
      }
    }
    collect_and_prune(at, end);
  }
};

/// Arrays for a search, on the stack where k allows.
template <typename Key>
struct Workspace {
  Candidates<Key> found, spare;
  Key* maxima;
  std::int64_t most_groups;
};

template <typename Order, typename Key = typename Order::Key>
void offer_segment(Order order, const Key* elements, std::int64_t begin, std::int64_t length,
                   std::int64_t k, Key* values, std::int64_t* indices,
                   const Workspace<Key>& space) {
  Search<Order> search{order, elements, k, space.found};
  const std::int64_t held = std::min(k, begin);
  if (held == k) search.raise(order.key(read<Key>(values + k - 1)), true);
  std::int64_t at = 0;
  // Unless the row is rising, fewer than k of a segment beat the best of a longer past.
  if ((held == k && length <= begin) || length <= k + 4 * slack(k)) at = search.collect(0, length);
  if (at < length) search.sieve(at, length, space.maxima, space.most_groups);
  Candidates<Key>& found = search.found;
  if (found.count > k + 4 * slack(k)) found.prune(k, slack(k));
  const Place* const places = found.sort(space.spare);

  // Merges from the back, in place.
  std::int64_t old = held;
  for (std::int64_t fresh = std::min(found.count, k); fresh-- > 0;) {
    Key element = read<Key>(elements + places[fresh]);
    const Key key = order.key(element);
    for (; old > 0 && order.key(read<Key>(values + old - 1)) < key; --old) {
      if (old + fresh >= k) continue;
      write(values + old + fresh, read<Key>(values + old - 1));
      indices[old + fresh] = indices[old - 1];
    }
    if (old + fresh >= k) continue;
    if constexpr (std::is_same_v<Order, BooleanOrder>) element = element != 0;
    write(values + old + fresh, element);
    indices[old + fresh] = begin + places[fresh];
  }
}

template <typename Order, typename Key = typename Order::Key>
void offer(Order order, const Key* elements, std::int64_t begin, std::int64_t end, std::int64_t k,
           Key* values, std::int64_t* indices) {
  const auto offer_segments = [&](Key* keys, Place* places, std::int64_t size, Key* maxima,
                                  std::int64_t most_groups) {
    const Workspace<Key> space{{keys, places}, {keys + size, places + size}, maxima, most_groups};
    const std::int64_t segment = std::min<std::int64_t>(
        most_groups * (kSegmentVectors / kMaximaVectors) * kLanes<Key>, 1LL << 31);
    for (std::int64_t at = begin; at < end; at += segment) {
      offer_segment(order, elements + (at - begin), at, std::min(segment, end - at), k, values,
                    indices, space);
    }
  };
  if (k <= kMostKeptWithoutAllocating) {
    constexpr std::int64_t kRoom = room(kMostKeptWithoutAllocating);
    std::array<Key, 2 * kRoom> keys;
    std::array<Place, 2 * kRoom> places;
    std::array<Key, kMaximaVectors * kLanes<Key>> maxima;
    return offer_segments(keys.data(), places.data(), kRoom, maxima.data(), kMaximaVectors);
  }
  const std::int64_t size = std::min(room(k), end - begin + kVectorBytes);
  const std::int64_t most_groups = std::min(4 * k, divide_up(end - begin, kLanes<Key>));
  const auto keys = std::make_unique_for_overwrite<Key[]>(2 * size + most_groups * kLanes<Key>);
  const auto places = std::make_unique_for_overwrite<Place[]>(2 * size);
  offer_segments(keys.get(), places.get(), size, keys.get() + 2 * size, most_groups);
}

template <typename T, bool kLargest>
constexpr auto order_of() {
  constexpr int kFlip = kLargest ? 0 : -1;
  if constexpr (std::is_same_v<T, Boolean>) {
    return BooleanOrder{kFlip};
  } else if constexpr (std::is_same_v<T, Float16>) {
    return FloatOrder<std::int16_t>{0x7C00, kFlip};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return FloatOrder<std::int16_t>{0x7F80, kFlip};
  } else if constexpr (std::is_same_v<T, float>) {
    return FloatOrder<std::int32_t>{0x7F80'0000, kFlip};
  } else if constexpr (std::is_same_v<T, double>) {
    return FloatOrder<std::int64_t>{0x7FF0'0000'0000'0000, kFlip};
  } else {
    return IntegerOrder<std::make_signed_t<T>>::of(std::is_signed_v<T>, kLargest);
  }
}

template <typename T, bool kLargest>
void offer_elements(const void* elements, std::int64_t begin, std::int64_t end, std::int64_t k,
                    void* values, std::int64_t* indices) {
  constexpr auto kOrder = order_of<T, kLargest>();
  using Key = typename decltype(kOrder)::Key;
  if (k == 0) return;
  offer(kOrder, static_cast<const Key*>(elements), begin, end, k, static_cast<Key*>(values),
        indices);
}

TILEFOLD_END_VECTOR_CODE
