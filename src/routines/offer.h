#pragma once

// Takes a piece of a row into its best k: searches it, sorts what is found, and merges.

#include <algorithm>
#include <array>
#include <memory>

#include "routines/search.h"
#include "routines/top_k.h"

TILEFOLD_BEGIN_VECTOR_CODE

/// A long piece is sieved in segments, whose maxima fit the stack and whose elements stay cached.
constexpr std::int64_t kGroupsOnTheStack = 512, kLongestGroup = 64;

template <typename Key>
struct Piece {
  const Key* elements;  ///< from `begin` on
  std::int64_t begin, end;
};

template <typename Key>
struct Best {
  Key* values;
  std::int64_t* indices;
  std::int64_t k;
};

template <typename Key>
struct Workspace {
  Key* keys;      ///< two arrays of `room`, then two vectors for each group
  Place* places;  ///< two arrays of `room`
  std::int64_t room, groups;
};

/// Merges `count` sorted places of a piece into `best`: from the back, so in place.
template <typename Order, typename Key>
void merge(Order order, Piece<Key> piece, const Place* places, std::int64_t count, Best<Key> best) {
  std::int64_t old = std::min(best.k, piece.begin);
  const auto put = [best](std::int64_t rank, Key bits, std::int64_t index) {
    if (rank >= best.k) return;
    write(best.values + rank, bits);
    best.indices[rank] = index;
  };
  for (std::int64_t fresh = count; fresh-- > 0;) {
    const Key bits = read<Key>(piece.elements + places[fresh]);
    for (; old > 0; --old) {
      const Key held = read<Key>(best.values + old - 1);
      if (order.key(held) >= order.key(bits)) break;
      put(old + fresh, held, best.indices[old - 1]);
    }
    put(old + fresh, output_bits<Order>(bits), piece.begin + places[fresh]);
  }
}

template <typename Order, typename Key>
void offer_segments(Order order, Piece<Key> piece, Best<Key> best, const Workspace<Key>& space) {
  const std::int64_t k = best.k;
  const std::int64_t longest = std::min<std::int64_t>(space.groups * kLongestGroup * kLanes<Key>,
                                                      std::numeric_limits<Place>::max());
  while (piece.begin < piece.end) {
    const std::int64_t length = std::min(longest, piece.end - piece.begin);
    Search<Order> search{order, piece.elements, k, {space.keys, space.places}};
    if (piece.begin >= k) search.raise(order.key(read<Key>(best.values + k - 1)), true);
    // Unless the row is rising, fewer than k of a segment beat the best of a longer past.
    const bool expect_few = length <= few(k) || std::max(k, length) <= piece.begin;
    const std::int64_t at = expect_few ? search.collect(0, length) : 0;
    if (at < length) search.sieve(at, length, space.keys + 2 * space.room, space.groups);

    Candidates<Key>& found = search.found;
    if (found.count > few(k)) found.prune(k, slack(k));
    const Place* const sorted = found.sort({space.keys + space.room, space.places + space.room});
    merge(order, piece, sorted, std::min(found.count, k), best);
    piece.elements += length;
    piece.begin += length;
  }
}

template <typename Order, typename Key>
[[gnu::noinline]] void offer_with_workspace(Order order, Piece<Key> piece, Best<Key> best) {
  if (best.k <= kMostKeptWithoutAllocating) {
    constexpr std::int64_t kRoom = room(kMostKeptWithoutAllocating);
    alignas(kVectorBytes) std::array<Key, 2 * kRoom + 2 * kGroupsOnTheStack * kLanes<Key>> keys;
    std::array<Place, 2 * kRoom> places;
    return offer_segments(order, piece, best,
                          {keys.data(), places.data(), kRoom, kGroupsOnTheStack});
  }
  const std::int64_t length = piece.end - piece.begin;
  const std::int64_t size = std::min(room(best.k), length + kVectorBytes);
  const std::int64_t groups = std::min(4 * best.k, divide_up(length, kLanes<Key>));
  const auto keys = std::make_unique_for_overwrite<Key[]>(2 * size + 2 * groups * kLanes<Key>);
  const auto places = std::make_unique_for_overwrite<Place[]>(2 * size);
  offer_segments(order, piece, best, {keys.get(), places.get(), size, groups});
}

template <typename Order, typename Key>
void offer_piece(Order order, Piece<Key> piece, Best<Key> best) {
  if (best.k == 0) return;
  if (piece.begin >= best.k) {
    const Filter<Order> passes(order, order.key(read<Key>(best.values + best.k - 1)));
    const std::int64_t skipped = skip(passes, piece.elements, 0, piece.end - piece.begin);
    piece.elements += skipped;
    piece.begin += skipped;
  }
  if (piece.begin < piece.end) offer_with_workspace(order, piece, best);
}

TILEFOLD_END_VECTOR_CODE
