#include "tile/keys.h"

#include <array>

#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::tile {
namespace {

using structured::Expr;
using structured::Reducer;

constexpr int kIndexBits = 16;
constexpr int kIndexMask = (1 << kIndexBits) - 1;

std::array<Expr, 2> reduce_by_key(const Reducer& reducer, Expr value, Expr index) {
  const bool least = reducer.kind == Reducer::Kind::ArgMin;
  const DType type = is_signed_integer(value.type()) ? DType::Int32 : DType::UInt32;
  const Expr shift = value.body().constant(type, kIndexBits);
  const Expr mask = like(shift, kIndexMask);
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

structured::Nest with_packed_keys(const structured::Nest& nest) {
  structured::Nest result{.axes = nest.axes};
  fuse::Copier copier(nest, result, fuse::same_axes(length(nest.axes)));
  copier.intercept = [&](structured::NodeId id) -> std::optional<Expr> {
    const auto* part = std::get_if<structured::Part>(&nest.body[id].op);
    if (!part) return std::nullopt;
    const structured::Node& reduction = nest.body[nest.body[id].operands.front()];
    const auto& reducer = std::get<Reducer>(reduction.op);
    if (state_parts(reducer) == 1 || size_of(reduction.type) > 2) return std::nullopt;
    return reduce_by_key(reducer, copier.copy(reduction.operands[0]),
                         copier.copy(reduction.operands[1]))[part->position];
  };
  copier.copy_effects();
  return fuse::pruned(std::move(result));
}

}  // namespace tilefold::tile
