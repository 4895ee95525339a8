#include "tile/keys.h"

#include <algorithm>
#include <array>

#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::tile {
namespace {

using structured::Expr;
using structured::Reducer;

bool fits_key(const structured::Node& node, int key_bytes) {
  const auto* reducer = std::get_if<Reducer>(&node.op);
  return reducer && has_index(*reducer) && 2 * size_of(node.type) <= key_bytes;
}

DType key_type(DType value, int bytes) {
  if (is_signed_integer(value)) return bytes == 2 ? DType::Int16 : DType::Int32;
  return bytes == 2 ? DType::UInt16 : DType::UInt32;
}

std::array<Expr, 2> reduce_by_key(const Reducer& reducer, Expr value, Expr index, int bytes) {
  const bool least = reducer.kind == Reducer::Kind::ArgMin;
  const DType type = key_type(value.type(), bytes);
  const Expr shift = value.body().constant(type, 4 * bytes);
  const Expr mask = like(shift, (1 << 4 * bytes) - 1);
  // Where values tie the index decides, so it counts down if that is the way to win.
  const bool counts_down = least != (reducer.ties == structured::Ties::First);
  const auto ordered = [&](Expr place) {
    return counts_down ? apply(ScalarOp::Xor, place, mask) : place;
  };

  const Expr key =
      apply(ScalarOp::ShiftLeft, cast(value, type), shift) | ordered(cast(index, type));
  const Expr best =
      value.body().reduce({least ? Reducer::Kind::Min : Reducer::Kind::Max}, {&key, 1}).front();
  return {cast(apply(ScalarOp::ShiftRight, best, shift), value.type()),
          cast(ordered(best & mask), index.type())};
}

}  // namespace

bool has_keys(const structured::Nest& nest, int key_bytes) {
  return std::ranges::any_of(
      nest.body, [&](const structured::Node& node) { return fits_key(node, key_bytes); });
}

structured::Nest with_packed_keys(const structured::Nest& nest, int key_bytes) {
  if (!has_keys(nest, key_bytes)) return nest;
  structured::Nest result{.axes = nest.axes};
  fuse::Copier copier(nest, result, fuse::same_axes(length(nest.axes)));
  copier.intercept = [&](structured::NodeId id) -> std::optional<Expr> {
    const auto* part = std::get_if<structured::Part>(&nest.body[id].op);
    if (!part) return std::nullopt;
    const structured::Node& reduction = nest.body[nest.body[id].operands.front()];
    if (!fits_key(reduction, key_bytes)) return std::nullopt;
    return reduce_by_key(std::get<Reducer>(reduction.op), copier.copy(reduction.operands[0]),
                         copier.copy(reduction.operands[1]), key_bytes)[part->position];
  };
  copier.copy_effects();
  return fuse::pruned(std::move(result));
}

}  // namespace tilefold::tile
