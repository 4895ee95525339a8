#pragma once

#include <unordered_map>
#include <variant>

#include "formats/linalg/generic.h"

namespace tilefold::linalg {

using structured::BufferId;

/// A tensor that only rearranges another, and so can become part of its readers' indexing maps.
struct View {
  Shape shape;
  Element source;  ///< strided in the axes of `shape`
};

/// The tensors that stand for a program's buffers. A buffer has no shape and a tensor has one, so
/// this is where reshapes come from.
class Buffers {
 public:
  /// Adds what ops it needs to `block`.
  Buffers(const structured::Program& program, Block& block) : program_(program), block_(block) {}

  void set(BufferId id, std::variant<TensorValue, View> contents) {
    contents_.insert_or_assign(id, std::move(contents));
  }

  /// Undefined where nothing has been written.
  TensorValue tensor(BufferId id, const Shape& shape);
  Element element(const structured::Access& access);

 private:
  /// In the shape that it was written with.
  std::optional<TensorValue> stored(BufferId id);

  const structured::Program& program_;
  Block& block_;
  std::unordered_map<BufferId, std::variant<TensorValue, View>> contents_;
};

Shape shape_of(const structured::Access& access);

/// The indices of `access` for a shape that differs from its own only by axes of size 1.
std::optional<std::vector<Size>> indices_in(const Shape& shape, const structured::Access& access);

}  // namespace tilefold::linalg
