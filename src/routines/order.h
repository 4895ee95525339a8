#pragma once

// The orders of top-k. Each maps an element's bits to a *key*: a signed integer of the same width
// that is greater for a better element, and equal for a tie. `key` takes one element or a vector.

#include <limits>
#include <type_traits>

#include "routines/vectors.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename Key>
constexpr Key kWorst = std::numeric_limits<Key>::min();
template <typename Key>
constexpr Key kBest = std::numeric_limits<Key>::max();

template <typename Bits>
struct IntegerOrder {
  using Key = Bits;
  Key flip;

  static constexpr IntegerOrder of(bool is_signed, bool largest) {
    return {static_cast<Key>((is_signed ? 0 : kWorst<Key>)^(largest ? 0 : -1))};
  }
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

TILEFOLD_END_VECTOR_CODE
