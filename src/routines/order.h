#pragma once

// The orders of top-k. Each maps an element's bits to a *key*: a signed integer of the same width
// that is greater for a better element, and equal for a tie. `key` takes one element or a vector.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "routines/vectors.h"
#include "support/element.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename Key>
constexpr Key kWorst = std::numeric_limits<Key>::min();
template <typename Key>
constexpr Key kBest = std::numeric_limits<Key>::max();

template <typename Bits>
struct IntegerOrder {
  using Key = Bits;
  Key flip;

  template <typename V>
  V key(V bits) const {
    return bits ^ flip;
  }
};

struct BooleanOrder {
  using Key = std::int8_t;
  Key flip;

  template <typename V>
  V key(V bits) const {
    return (bits != 0 ? V{} + 1 : V{}) ^ flip;
  }
};

template <typename Bits>
struct FloatOrder {
  using Key = Bits;
  Key infinity, flip;

  template <typename V>
  V key(V bits) const {
    const V magnitude = bits & kBest<Key>;
    const V sign = bits >> std::numeric_limits<Key>::digits;
    const V number = (magnitude ^ sign) - sign;
    return (magnitude > infinity ? V{} + kBest<Key> : number) ^ flip;
  }
};

/// Floats that the processor can compare in one instruction, where a key takes six.
template <typename Number, typename Bits, bool kLargest>
struct NativeOrder : FloatOrder<Bits> {};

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
    return NativeOrder<T, std::int32_t, kLargest>{{0x7F80'0000, kFlip}};
  } else if constexpr (std::is_same_v<T, double>) {
    return NativeOrder<T, std::int64_t, kLargest>{{0x7FF0'0000'0000'0000, kFlip}};
  } else {
    using Key = std::make_signed_t<T>;
    return IntegerOrder<Key>{(std::is_signed_v<T> ? 0 : kWorst<Key>)^kFlip};
  }
}

/// The bits that an output holds for an element: its own, except that a bool is 0 or 1.
template <typename Order, typename Key>
Key output_bits(Key bits) {
  return std::is_same_v<Order, BooleanOrder> ? bits != 0 : bits;
}

/// Marks, in a vector of elements, at least those whose key exceeds a limit.
template <typename Order>
struct Filter {
  using Key = typename Order::Key;
  Order order;
  Key limit;

  Filter(Order order, Key limit) : order(order), limit(limit) {}
  auto operator()(const Key* from) const { return order.key(load(from)) > limit; }
};

template <typename Number, typename Key, bool kLargest>
struct Filter<NativeOrder<Number, Key, kLargest>> {
  Number bound;

  /// A limit at the best end becomes an infinity. One past the worst end becomes NaN, which lets
  /// everything through.
  Filter(FloatOrder<Key> order, Key limit) {
    const Key number =
        std::max<Key>(lesser<Key>(limit, order.infinity + order.flip) ^ order.flip, -kBest<Key>);
    const Key bits = number < 0 ? -number | kWorst<Key> : number;
    bound = read<Number>(&bits);
  }
  auto operator()(const Key* from) const {
    const auto numbers = read<Vector<Number>>(from);
    return kLargest ? ~(numbers <= bound) : ~(numbers >= bound);
  }
};

template <typename Order, typename Key>
Vector<Key> lane_maxima_by_keys(Order order, const Key* from, std::int64_t vectors) {
  Vector<Key> best = splat(kWorst<Key>);
#pragma GCC unroll 4
  for (std::int64_t v = 0; v < vectors; ++v) {
    prefetch_ahead(from + v * kLanes<Key>);
    best = greater(best, order.key(load(from + v * kLanes<Key>)));
  }
  return best;
}

/// The greatest key in each lane of some vectors. Floats have shorter ways, unless they meet a NaN.
template <typename Order, typename Key>
Vector<Key> lane_maxima(Order order, const Key* from, std::int64_t vectors) {
  return lane_maxima_by_keys(order, from, vectors);
}

/// The greatest and the least number are among three extremes of the bits.
template <typename Key>
Vector<Key> lane_maxima(FloatOrder<Key> order, const Key* from, std::int64_t vectors) {
  using Unsigned = Vector<std::make_unsigned_t<Key>>;
  Vector<Key> highest = load(from);
  auto last = read<Unsigned>(from), first = last;
#pragma GCC unroll 4
  for (const Key* at = from; at < from + vectors * kLanes<Key>; at += kLanes<Key>) {
    prefetch_ahead(at);
    highest = greater(highest, load(at));
    last = greater(last, read<Unsigned>(at));
    first = lesser(first, read<Unsigned>(at));
  }
  const auto lowest = reinterpret_cast<Vector<Key>>(last);
  if (lane_bits(greater(highest, lowest & kBest<Key>) > order.infinity) != 0) {
    return lane_maxima_by_keys(order, from, vectors);
  }
  return greater(order.key(order.flip == 0 ? highest : lowest),
                 order.key(reinterpret_cast<Vector<Key>>(first)));
}

template <typename Number, typename Key, bool kLargest>
Vector<Key> lane_maxima(NativeOrder<Number, Key, kLargest> order, const Key* from,
                        std::int64_t vectors) {
  using Numbers = Vector<Number>;
  if (vectors % 4 == 0) {
    Numbers best = read<Numbers>(from);
    decltype(best < best) nans{};
    for (const Key* at = from; at < from + vectors * kLanes<Key>; at += 4 * kLanes<Key>) {
      prefetch_ahead(at);
      prefetch_ahead(at + 2 * kLanes<Key>);
      const auto a = read<Numbers>(at), b = read<Numbers>(at + kLanes<Key>);
      const auto c = read<Numbers>(at + 2 * kLanes<Key>), d = read<Numbers>(at + 3 * kLanes<Key>);
      best = kLargest ? greater(best, greater(greater(a, b), greater(c, d)))
                      : lesser(best, lesser(lesser(a, b), lesser(c, d)));
      nans |= either_is_nan(a, b) | either_is_nan(c, d);
    }
    if (lane_bits(nans) == 0) return order.key(reinterpret_cast<Vector<Key>>(best));
  }
  return lane_maxima_by_keys(order, from, vectors);
}

TILEFOLD_END_VECTOR_CODE
