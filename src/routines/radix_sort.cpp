#include "routines/radix_sort.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

namespace tilefold::routines {

template <typename Key>
const Place* radix_sort(Key* keys, Place* places, Key* spare_keys, Place* spare_places,
                        std::int64_t count) {
  if (std::is_sorted(keys, keys + count, std::greater<>{})) return places;
  // Digits of the distance from the greatest key: where keys lie close, the high ones are all 0.
  Key greatest = keys[0];
  for (std::int64_t i = 0; i < count; ++i) greatest = std::max(greatest, keys[i]);
  const auto digit = [greatest](std::uint64_t key, unsigned byte) {
    return static_cast<std::uint8_t>((greatest - key) >> (8 * byte));
  };
  std::array<std::array<Place, 256>, sizeof(Key)> counts{};
  for (std::int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (unsigned byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][digit(keys[i], byte)];
  }
  for (unsigned byte = 0; byte < sizeof(Key); ++byte) {
    std::array<Place, 256>& next = counts[byte];
    if (next[digit(keys[0], byte)] == count) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), Place{0});
    for (std::int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      const Place to = next[digit(key, byte)]++;
      spare_keys[to] = key;
      spare_places[to] = places[i];
    }
    std::swap(keys, spare_keys);
    std::swap(places, spare_places);
  }
  return places;
}

template const Place* radix_sort(std::int8_t*, Place*, std::int8_t*, Place*, std::int64_t);
template const Place* radix_sort(std::int16_t*, Place*, std::int16_t*, Place*, std::int64_t);
template const Place* radix_sort(std::int32_t*, Place*, std::int32_t*, Place*, std::int64_t);
template const Place* radix_sort(std::int64_t*, Place*, std::int64_t*, Place*, std::int64_t);

}  // namespace tilefold::routines
