#include "fuse/merge.h"

#include <algorithm>

#include "fuse/rewrite.h"
#include "fuse/tile_sizes.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

Expr rounded(Expr value) {
  const structured::Node& node = value.body()[value.id()];
  const auto* op = std::get_if<ScalarOp>(&node.op);
  if (!op || *op != ScalarOp::Narrow) return value;
  return cast(Expr(value.body(), node.operands.front()), node.type);
}

/// The load through which each point of the nest reads an element of `buffer` of its own.
std::optional<NodeId> spanning_load(const Nest& nest, BufferId buffer) {
  for (const NodeId load : loads_of(nest, buffer)) {
    if (is_bijective(nest, load, kept_axes(nest) | reduced_axes(nest))) return load;
  }
  return std::nullopt;
}

/// For each node, whether the sweep needs its value.
std::vector<bool> needed_in_sweep(const Nest& nest) {
  std::vector<bool> needed(nest.body.size());
  for (const structured::Store& store : nest.stores) {
    if (happens_in_sweep(nest, store)) needed[store.value] = true;
  }
  for (NodeId id = nest.body.size() - 1; id >= 0; --id) {
    if (!needed[id] && !std::holds_alternative<structured::Reducer>(nest.body[id].op)) continue;
    for (const NodeId operand : nest.body[id].operands) needed[operand] = true;
  }
  return needed;
}

}  // namespace

std::optional<Nest> inline_producer(const Nest& consumer, const Nest& producer, Sharing sharing) {
  const structured::Store& store = producer.stores.front();
  // The consumer's axes are split until each of its loads names a point of the producer's.
  for (const NodeId load : loads_of(consumer, store.access.buffer)) {
    const Alignment alignment = align(load_at(consumer, load).access, consumer.axes, store.access);
    if (alignment.indices) continue;
    if (!alignment.split) return std::nullopt;
    return inline_producer(split_axis(consumer, *alignment.split), producer, sharing);
  }

  Nest result{
      .axes = consumer.axes, .origins = producer.origins, .tile_shapes = consumer.tile_shapes};
  std::vector<Size> sweep(producer.axes.size());
  for (const int axis : members(reduced_axes(producer))) {
    sweep[axis] = Symbol::axis(append(result.axes, producer.axes[axis]));
  }
  Copier copier(consumer, result, same_axes(length(consumer.axes)));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&consumer.body[id].op);
    if (!load || load->access.buffer != store.access.buffer) return std::nullopt;
    const std::vector<Size> indices =
        align(load->access, consumer.axes, store.access).indices.value();
    std::vector<Size> point = sweep;
    for (int d = 0; d < length(indices); ++d) {
      point[plain_axis(store.access.dims[d], producer.axes).value()] = copier.copy(indices[d]);
    }
    inherit_tiles(result, producer, point);
    const structured::Predicate guard = copier.copy(load->predicate);
    Expr value = Copier(producer, result, std::move(point), guard).copy(store.value);
    if (sharing != Sharing::Private) value = rounded(value);
    if (sharing == Sharing::Stored)
      result.stores.push_back({copier.copy(load->access), value.id()});
    return select(result.body.holds(guard), value, like(value, 0));
  };
  copier.copy_effects();
  return pruned(std::move(result));
}

std::optional<Nest> merge_siblings(const Nest& first, const Nest& second, BufferId shared) {
  const std::optional<NodeId> first_load = spanning_load(first, shared);
  const std::optional<NodeId> second_load = spanning_load(second, shared);
  if (!first_load || !second_load || first.axes.size() != second.axes.size()) return std::nullopt;

  const bool are_both_tiled = is_tiled(first) && is_tiled(second);
  std::vector<int> partner(second.axes.size());
  for (int d = 0; d < length(partner); ++d) {
    const int mine = plain_axis(load_at(second, *second_load).access.dims[d], second.axes).value();
    partner[mine] = plain_axis(load_at(first, *first_load).access.dims[d], first.axes).value();
    if (second.axes[mine] != first.axes[partner[mine]]) return std::nullopt;
    if (are_both_tiled && second.axes[mine].tile != first.axes[partner[mine]].tile)
      return std::nullopt;
  }
  // An arg-reduction counts on its elements coming in order.
  const auto sweep = mapped(members(reduced_axes(second)), [&](int axis) { return partner[axis]; });
  if (!std::ranges::is_sorted(sweep)) return std::nullopt;

  const std::vector<BufferId> written = buffers_written(first);
  Nest result = first;
  const auto point = mapped(partner, [](int axis) { return Size(Symbol::axis(axis)); });
  if (is_tiled(second)) inherit_tiles(result, second, point);
  Copier copier(second, result, point);
  const std::vector<bool> in_sweep = needed_in_sweep(second);
  bool must_wait = false;
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&second.body[id].op);
    if (!load || !contains(written, load->access.buffer)) return std::nullopt;
    for (const structured::Store& store : first.stores) {
      const bool is_ready = !in_sweep[id] || happens_in_sweep(first, store);
      if (is_ready && load->predicate.empty() && copier.copy(load->access) == store.access) {
        return rounded(Expr(result.body, store.value));
      }
    }
    must_wait = true;
    return std::nullopt;
  };
  copier.copy_effects();
  if (must_wait) return std::nullopt;
  return pruned(std::move(result));
}

}  // namespace tilefold::fuse
