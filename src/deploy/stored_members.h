#pragma once

// The members of each struct in an image, in the order that they are stored. A struct that gains or
// loses one fails to compile here, since that needs a new version of the format.

#include <tuple>

#include "deploy/image.h"
#include "support/hash.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TILEFOLD_STORED(Type, ...)   \
  inline auto members(Type& value) { \
    auto& [__VA_ARGS__] = value;     \
    return std::tie(__VA_ARGS__);    \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace tilefold::stored {

TILEFOLD_STORED(Symbol, kind, id, least, most)
TILEFOLD_STORED(Factor, op, symbol, left, right)
TILEFOLD_STORED(Term, factors, coefficient)
TILEFOLD_STORED(NamedSize, name, size)
TILEFOLD_STORED(Choice, checks, then, otherwise, dim)
TILEFOLD_STORED(Scope, dim, stop, step, axes)
TILEFOLD_STORED(Port, name, type, shape)
TILEFOLD_STORED(Signature, inputs, outputs, deposited)
TILEFOLD_STORED(TensorInfo, name, type, shape)
inline auto members(Facts& facts) { return facts.for_calls(); }
inline auto members(Check& check) {
  static_assert(sizeof(Check) == sizeof(Condition) + sizeof(void*) + sizeof(std::string) +
                                     sizeof(std::vector<NamedSize>));
  return std::tie(check.relation, check.left, check.right, check.confidence, check.rule,
                  check.subjects);
}

TILEFOLD_STORED(TopK, axis, largest)
TILEFOLD_STORED(Scan, kind, axis, exclusive, reverse)
TILEFOLD_STORED(Scatter, kind)
TILEFOLD_STORED(CheckIndices, wrap_negative)
TILEFOLD_STORED(DepotAccess, kind, axis, serial)

TILEFOLD_STORED(runtime::GridAxis, extent, granule, least, needs_granule)
TILEFOLD_STORED(runtime::Selection, type, largest)
TILEFOLD_STORED(runtime::Pass, function, buffers, sizes, grid, outer, is_streamed, elements,
                cycles_per_element, selection, blocks, shared_bytes)
TILEFOLD_STORED(runtime::Variant, guard, passes, stages)
TILEFOLD_STORED(runtime::Kernel, outer, chunks, bytes_per_point, stages, streamed, guard, has_slabs,
                powers_of_two)
TILEFOLD_STORED(runtime::View, buffer, shape)
TILEFOLD_STORED(runtime::Call, routine, inputs, outputs, origin, stand_in, fault)
TILEFOLD_STORED(runtime::Control, flow, bodies, inputs, outputs, scope)
TILEFOLD_STORED(runtime::Plan, facts, is_for_device, block_bytes, buffers, inputs, outputs,
                deposited, setup, steps, bodies)
inline auto members(runtime::Buffer& buffer) {
  [[maybe_unused]] auto& [home, type, count, constant, block_strides, on_device] = buffer;
  return std::tie(home, type, count, constant, block_strides);
}

TILEFOLD_STORED(Image::Program, signature, plan, functions)
TILEFOLD_STORED(Image::Rung, program, refusal)
TILEFOLD_STORED(Image, features, weights_file, inputs, outputs, ladder)

/// What comes after the version, and before the image itself.
struct Preface {
  Digest of_image{}, of_weights{};
  std::string weights_file;
};
TILEFOLD_STORED(Preface, of_image, of_weights, weights_file)

inline constexpr int kVersion = 1;

}  // namespace tilefold::stored

#undef TILEFOLD_STORED
