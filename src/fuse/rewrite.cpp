#include "fuse/rewrite.h"

#include <algorithm>

#include "fuse/costs.h"
#include "fuse/tile_sizes.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Dimension;
using structured::Node;
using structured::Predicate;
using structured::Reducer;

/// Peels `rest * n + i` into two dimensions if axis `i` has extent `n`.
std::optional<std::pair<Dimension, Dimension>> peel(const Dimension& dim,
                                                    const std::vector<Axis>& axes) {
  if (plain_axis(dim, axes)) return std::nullopt;
  for (const int axis : members(axes_of(dim.index))) {
    const Size& extent = axes[axis].extent;
    if (extent == 1 || extent == dim.size) continue;
    if (coefficient(dim.index, Symbol::axis(axis)) != Size(1)) continue;
    const std::optional<Size> size = exact_quotient(dim.size, extent);
    const std::optional<Size> rest = exact_quotient(dim.index - Symbol::axis(axis), extent);
    if (size && rest) return {{{*size, *rest}, {extent, Symbol::axis(axis)}}};
  }
  return std::nullopt;
}

/// The finest view of the same element: each axis has a dimension to itself wherever it can.
Access refined(Access access, const std::vector<Axis>& axes) {
  std::erase_if(access.dims, [](const Dimension& dim) { return dim.size == 1; });
  for (int d = 0; d < length(access.dims); ++d) {
    while (const auto parts = peel(access.dims[d], axes)) {
      access.dims[d] = parts->second;
      access.dims.insert(access.dims.begin() + d, parts->first);
    }
  }
  return access;
}

Nest with_axes(const Nest& nest, std::vector<Axis> axes, std::vector<Size> values) {
  Nest result{.axes = std::move(axes)};
  Copier(nest, result, std::move(values)).copy_effects();
  return pruned(std::move(result));
}

/// A float sum takes in a product without rounding it, as it would in a loop. The element may
/// become one only later, when its producer moves in.
std::vector<Expr> taken_in(const Reducer& reducer, std::span<const Expr> state,
                           std::span<const Expr> next) {
  if (reducer.kind != Reducer::Kind::Sum || !is_float(next[0].type()))
    return combine(reducer, state, next);
  return {next[0].body().apply(ScalarOp::Fma, {next[0], like(next[0], 1), state[0]})};
}

/// Replaces each reduction with a chain of combinations, one for each of its `count` elements.
Nest unrolled(const Nest& nest, std::int64_t count) {
  Nest result;
  std::vector<Size> values(nest.axes.size());
  for (const int axis : members(kept_axes(nest))) {
    values[axis] = Symbol::axis(append(result.axes, nest.axes[axis]));
  }
  Copier epilogue(nest, result, values);
  epilogue.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* part = std::get_if<structured::Part>(&nest.body[id].op);
    if (!part) return std::nullopt;
    const Node& reduction = nest.body[nest.body[id].operands.front()];
    std::vector<Expr> state;
    for (std::int64_t point = 0; point < count; ++point) {
      std::int64_t stride = count;
      for (const int axis : members(reduced_axes(nest))) {
        const std::int64_t extent = nest.axes[axis].extent.offset();
        stride /= extent;
        values[axis] = point / stride % extent;
      }
      Copier element(nest, result, values);
      const auto next = mapped(reduction.operands, [&](NodeId id) { return element.copy(id); });
      state = state.empty() ? next : taken_in(std::get<Reducer>(reduction.op), state, next);
    }
    return state[part->position];
  };
  epilogue.copy_effects();
  return pruned(std::move(result));
}

/// A kept axis of a few elements, if all of them need one value of the sweep.
std::optional<int> short_kept_axis(const Nest& nest) {
  const std::vector<AxisSet> varies = dependence(nest);
  for (const int axis : members(kept_axes(nest))) {
    const auto is_shared = [&](NodeId load) {
      return !varies[load][axis] && varies[load].count() + 1 == nest.axes.size() &&
             varies[load].count() > 1;
    };
    const std::int64_t extent = nest.axes[axis].extent.constant().value_or(0);
    if (extent > 1 && extent <= kMostUnrolledElements &&
        std::ranges::any_of(sweep_loads(nest, varies), is_shared))
      return axis;
  }
  return std::nullopt;
}

/// Views the dimensions from the first to the last that use one of `axes` as a single one.
Access merged_dims(Access access, const AxisSet& axes) {
  const auto is_touched = [&](const Dimension& dim) { return (axes_of(dim.index) & axes).any(); };
  const auto first = std::find_if(access.dims.begin(), access.dims.end(), is_touched);
  if (first == access.dims.end()) return access;
  const auto end = std::find_if(access.dims.rbegin(), access.dims.rend(), is_touched).base();
  for (auto dim = first + 1; dim != end; ++dim) {
    *first = {first->size * dim->size, first->index * dim->size + dim->index};
  }
  access.dims.erase(first + 1, end);
  return access;
}

}  // namespace

Copier::Copier(const Nest& source, Nest& target, std::vector<Size> axis_values, Predicate guard)
    : source_(source),
      target_(target),
      axis_values_(std::move(axis_values)),
      guard_(std::move(guard)),
      copies_(source.body.size(), -1) {}

Expr Copier::copy(NodeId node) {
  if (copies_[node] >= 0) return {target_.body, copies_[node]};
  std::optional<Expr> result = intercept ? intercept(node) : std::nullopt;
  if (!result) {
    Node twin = source_.body[node];
    for (NodeId& operand : twin.operands) operand = copy(operand).id();
    for_each_index(twin, [&](Size& index) { index = copy(index); });
    if (auto* load = std::get_if<Load>(&twin.op)) {
      load->access = refined(std::move(load->access), target_.axes);
      load->predicate.insert(load->predicate.end(), guard_.begin(), guard_.end());
    }
    result = target_.body.add(std::move(twin));
  }
  copies_[node] = result->id();
  return *result;
}

Size Copier::copy(const Size& index) {
  return substitute(index, [&](Symbol symbol) -> Size {
    if (symbol.kind == Symbol::Kind::Axis) return axis_values_[symbol.id];
    if (symbol.kind == Symbol::Kind::Node) return target_.body.as_index(copy(symbol.id).id());
    return symbol;
  });
}

Predicate Copier::copy(const Predicate& predicate) {
  return mapped(predicate, [&](const Size& index) { return copy(index); });
}

Access Copier::copy(const Access& access) {
  Access twin = access;
  for (Dimension& dim : twin.dims) dim.index = copy(dim.index);
  return refined(std::move(twin), target_.axes);
}

void Copier::copy_effects() {
  for (const auto& [access, value] : source_.stores) {
    const NodeId twin = copy(value).id();
    target_.stores.push_back({copy(access), twin});
  }
  const std::vector<int> known = target_.origins;
  std::ranges::copy_if(source_.origins, std::back_inserter(target_.origins),
                       [&](int origin) { return !contains(known, origin); });
  for (const structured::TileShape& shape : source_.tile_shapes) intern(target_.tile_shapes, shape);
}

std::vector<Size> same_axes(int count) {
  std::vector<Size> values;
  values.reserve(count);
  for (int axis = 0; axis < count; ++axis) values.emplace_back(Symbol::axis(axis));
  return values;
}

Nest relocated(const Nest& nest, std::vector<Axis> axes, std::vector<Size> values,
               const std::function<Access(const Access&, Access)>& place) {
  Nest result{.axes = std::move(axes)};
  Copier copier(nest, result, std::move(values));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&nest.body[id].op);
    if (!load) return std::nullopt;
    return result.body.load(place(load->access, copier.copy(load->access)), nest.body[id].type,
                            copier.copy(load->predicate));
  };
  copier.copy_effects();
  for (int k = 0; k < length(nest.stores); ++k)
    result.stores[k].access = place(nest.stores[k].access, std::move(result.stores[k].access));
  return result;
}

Nest pruned(Nest nest) {
  std::vector<bool> used(nest.body.size());
  for (const structured::Store& store : nest.stores) used[store.value] = true;
  for (const Node& node : nest.body) {
    for (const NodeId operand : node.operands) used[operand] = true;
  }
  if (!contains(used, false)) return nest;
  Nest result{.axes = nest.axes};
  Copier(nest, result, same_axes(length(nest.axes))).copy_effects();
  return result;
}

Nest normalized(const Nest& nest) {
  std::vector<Axis> axes;
  const std::vector<Size> values = mapped(nest.axes, [&](const Axis& axis) {
    return axis.extent == 1 ? Size(0) : Size(Symbol::axis(append(axes, axis)));
  });
  Nest result = with_axes(nest, std::move(axes), values);
  if (nodes_of<Reducer>(result).empty()) return result;
  const std::int64_t count = volume(result, reduced_axes(result)).constant().value_or(0);
  return count >= 1 && count <= kMostUnrolledElements ? unrolled(result, count) : result;
}

std::optional<Nest> with_results_side_by_side(const Nest& nest) {
  const std::optional<int> axis = short_kept_axis(nest);
  if (!axis || nest.stores.size() > 1) return std::nullopt;
  Nest result{.axes = nest.axes};
  result.axes.erase(result.axes.begin() + *axis);
  for (std::int64_t point = 0; point < nest.axes[*axis].extent.offset(); ++point) {
    std::vector<Size> values = same_axes(length(result.axes));
    values.insert(values.begin() + *axis, point);
    Copier(nest, result, std::move(values)).copy_effects();
  }
  return pruned(std::move(result));
}

Nest split_axis(const Nest& nest, const Split& split) {
  std::vector<Axis> axes = nest.axes;
  axes.insert(axes.begin() + split.axis + 1, Axis{split.inner, axes[split.axis].reduced});
  axes[split.axis].extent = floor_div(axes[split.axis].extent, split.inner);
  split_tile_size(axes[split.axis], axes[split.axis + 1]);
  std::vector<Size> values = same_axes(length(axes));
  values[split.axis] = values[split.axis] * split.inner + values[split.axis + 1];
  values.erase(values.begin() + split.axis + 1);
  return with_axes(nest, std::move(axes), std::move(values));
}

bool can_collapse(const Nest& nest, int outer, int inner) {
  if (outer == inner || nest.axes[outer].reduced != nest.axes[inner].reduced) return false;
  if (nest.axes[outer].reduced && is_ordered(nest)) {
    const std::vector<int> sweep = members(reduced_axes(nest));
    if (position(sweep, inner) != position(sweep, outer) + 1) return false;
  }
  if (nest.axes[outer].tile > 0 || nest.axes[inner].tile > 0) return false;
  const auto walks_alike = [&](const Size& index) {
    const std::optional<Size> step = coefficient(index, Symbol::axis(inner));
    return step && coefficient(index, Symbol::axis(outer)) == *step * nest.axes[inner].extent;
  };
  const auto is_alike = [&](const Access* access) { return walks_alike(offset(*access)); };
  if (!std::ranges::all_of(accesses(nest), is_alike)) return false;
  bool alike = true;
  for (Node node : nest.body) {
    if (auto* load = std::get_if<Load>(&node.op)) load->access.dims.clear();
    for_each_index(node, [&](const Size& index) { alike = alike && walks_alike(index); });
  }
  return alike;
}

Nest collapse_axes(const Nest& nest, int outer, int inner) {
  Nest result{.axes = nest.axes, .origins = nest.origins, .tile_shapes = nest.tile_shapes};
  result.axes[inner].extent = nest.axes[outer].extent * nest.axes[inner].extent;
  result.axes.erase(result.axes.begin() + outer);
  std::vector<Size> values = same_axes(length(result.axes));
  values.insert(values.begin() + outer, Size(0));

  const AxisSet both = AxisSet().set(outer).set(inner);
  Copier copier(nest, result, std::move(values));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto* load = std::get_if<Load>(&nest.body[id].op);
    if (!load) return std::nullopt;
    return result.body.load(copier.copy(merged_dims(load->access, both)), nest.body[id].type,
                            copier.copy(load->predicate));
  };
  for (const auto& [access, value] : nest.stores) {
    result.stores.push_back({copier.copy(merged_dims(access, both)), copier.copy(value).id()});
  }
  return pruned(std::move(result));
}

// Walks both views from their last dimensions, cancelling factors exactly.
Alignment align(const Access& access, const std::vector<Axis>& axes, const Access& other) {
  std::vector<Dimension> pending = access.dims;
  std::vector<Size> indices(other.dims.size());
  for (int d = length(other.dims) - 1; d > 0; --d) {
    Size stride = 1;
    for (Size missing = other.dims[d].size; missing != 1;) {
      if (pending.empty()) return {};
      Dimension& dim = pending.back();
      if (const std::optional<Size> rest = exact_quotient(missing, dim.size)) {
        indices[d] = indices[d] + dim.index * stride;
        stride = stride * dim.size;
        missing = *rest;
        pending.pop_back();
        continue;
      }
      const std::optional<Size> rest = exact_quotient(dim.size, missing);
      if (!rest) return {};
      if (const std::optional<int> axis = plain_axis(dim, axes)) {
        return length(axes) < kMostAxes ? Alignment{.split = Split{*axis, missing}} : Alignment{};
      }
      if (!dim.index.constant() || !missing.constant()) return {};
      indices[d] = indices[d] + floor_mod(dim.index, missing) * stride;
      dim = {*rest, floor_div(dim.index, missing)};
      missing = 1;
    }
  }
  if (!indices.empty()) indices.front() = offset(Access{.dims = pending});
  return {.indices = std::move(indices)};
}

}  // namespace tilefold::fuse
