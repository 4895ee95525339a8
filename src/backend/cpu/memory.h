#pragma once

#include <optional>
#include <string>

#include "backend/cpu/machine.h"
#include "backend/cpu/writer.h"

namespace tilefold::cpu {

/// Where the lanes of one vector of a tile are.
struct Strided {
  std::string buffer;
  DType element = DType::Float32;
  int lanes = 1;
  int first_lane = 0;  ///< the vector's place in its tile's row
  Vector offset, stride;
  /// The row's valid lanes. With an end and no start, they start at 0; with neither, all are valid.
  std::optional<Vector> start, end;
};

Vector write_load(Writer& out, const Machine& machine, const Strided& place);
/// The vectors of a `tile::LoadTransposed`.
std::vector<Vector> write_transposed_load(Writer& out, const Strided& place);
void write_transposed_store(Writer& out, const Strided& place, std::span<const Vector> steps);
void write_store(Writer& out, const Machine& machine, const Strided& place, const Vector& value);
/// The vectors of a `tile::StorePastCache`. Others see them only after a fence.
void write_store_past_cache(Writer& out, const Strided& place, std::span<const Vector> vectors,
                            const Vector& wish);
void write_store_fence(Writer& out, const Machine& machine);
Vector write_gather(Writer& out, const std::string& buffer, DType element, const Vector& offsets,
                    const std::optional<Vector>& mask);
Vector write_distance(Writer& out, const std::string& from, const std::string& to, DType element);
void write_prefetch(Writer& out, const std::string& buffer, DType element, const Vector& offset);

/// A 0 that is loaded, so that analyses of loops do not know it.
Vector write_opaque_zero(Writer& out);

/// Declares where lanes that are not valid load from and store to. It goes in the entry block.
void write_spare_memory(Writer& out);

}  // namespace tilefold::cpu
