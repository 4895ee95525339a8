#pragma once

// The definition of `selectors`, for the set of instructions that the including file asks for.

#include "routines/offer.h"
#include "routines/selectors.h"
#include "routines/short_rows.h"

TILEFOLD_BEGIN_VECTOR_CODE

template <typename T, bool kLargest>
struct Entries {
  static constexpr auto kOrder = order_of<T, kLargest>();
  using Key = typename decltype(kOrder)::Key;

  static void offer(const void* elements, std::int64_t begin, std::int64_t end, std::int64_t k,
                    void* values, std::int64_t* indices) {
    offer_piece(kOrder, Piece<Key>{static_cast<const Key*>(elements), begin, end},
                Best<Key>{static_cast<Key*>(values), indices, k});
  }
  static void short_rows(const Rows& rows, std::int64_t begin, std::int64_t end) {
    select_short_rows(kOrder, rows, begin, end);
  }
};

// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this for each namespace.
Selectors selectors(DType type, bool largest) {
  return with_element_type(type, [&]<typename T>(T) {
    return largest ? Selectors{Entries<T, true>::offer, Entries<T, true>::short_rows}
                   : Selectors{Entries<T, false>::offer, Entries<T, false>::short_rows};
  });
}

TILEFOLD_END_VECTOR_CODE
