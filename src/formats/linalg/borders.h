#pragma once

#include <optional>

#include "formats/linalg/buffers.h"

namespace tilefold::linalg {

/// If `value` only chooses, by position, among whole buffers or between one and a fill: the
/// tensor.concat or tensor.pad of `shape` that does the same.
std::optional<TensorValue> print_borders(Block& block, Buffers& buffers,
                                         const structured::Body& body, structured::NodeId value,
                                         const Shape& shape);

}  // namespace tilefold::linalg
