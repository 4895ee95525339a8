#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilefold::structured {

/// The shape of the blocks in which the user wants an op done. It changes at most the rounding.
struct TileShape {
  /// One for each axis, or for products the rows, the columns and the depth.
  std::vector<std::int64_t> sizes;
  bool is_for_products = false;

  bool operator==(const TileShape&) const = default;
};

/// As in "tiles of 8 x 512".
std::string to_string(const TileShape& shape);

}  // namespace tilefold::structured
