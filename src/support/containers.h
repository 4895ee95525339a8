#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace tilefold {

/// A container's size as the `int` that ids are.
template <typename Container>
int length(const Container& container) {
  return static_cast<int>(container.size());
}

/// Appends `item` and returns its id.
template <typename T>
int append(std::vector<T>& items, std::type_identity_t<T> item) {
  items.push_back(std::move(item));
  return length(items) - 1;
}

/// Where `item` is in `items`, or -1.
template <typename Container, typename T>
int position(const Container& items, const T& item) {
  const auto found = std::find(items.begin(), items.end(), item);
  return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

template <typename Container, typename T>
bool contains(const Container& items, const T& item) {
  return position(items, item) >= 0;
}

/// Where `item` is in `items`, once it has been appended if it was missing.
template <typename T>
int intern(std::vector<T>& items, const std::type_identity_t<T>& item) {
  const int found = position(items, item);
  return found >= 0 ? found : append(items, item);
}

template <typename Container, typename Function>
auto mapped(const Container& items, Function&& function) {
  std::vector<std::decay_t<decltype(function(*items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

inline std::uint64_t hash_combine(std::uint64_t seed, std::uint64_t value) {
  const std::uint64_t mixed = (seed ^ value ^ (seed << 23U)) * 0x9E3779B97F4A7C15ULL + 1;
  return mixed ^ (mixed >> 29U);
}

}  // namespace tilefold
