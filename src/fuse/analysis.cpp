#include "fuse/analysis.h"

#include <algorithm>

#include "fuse/costs.h"
#include "support/containers.h"

namespace tilefold::fuse {

AxisSet all_axes(const Nest& nest) { return kept_axes(nest) | reduced_axes(nest); }

AxisSet kept_axes(const Nest& nest) {
  AxisSet axes;
  for (int axis = 0; axis < length(nest.axes); ++axis) axes[axis] = !nest.axes[axis].reduced;
  return axes;
}

AxisSet reduced_axes(const Nest& nest) {
  AxisSet axes;
  for (int axis = 0; axis < length(nest.axes); ++axis) axes[axis] = nest.axes[axis].reduced;
  return axes;
}

std::vector<int> members(const AxisSet& axes) {
  std::vector<int> list;
  for (int axis = 0; list.size() < axes.count(); ++axis) {
    if (axes[axis]) list.push_back(axis);
  }
  return list;
}

AxisSet set_of(const std::vector<int>& axes) {
  AxisSet set;
  for (const int axis : axes) set.set(axis);
  return set;
}

Size volume(const Nest& nest, const AxisSet& axes) {
  return product(mapped(members(axes), [&](int axis) { return nest.axes[axis].extent; }));
}

double estimated_volume(const Nest& nest, const AxisSet& axes) {
  double points = 1;
  for (const int axis : members(axes)) points *= estimate(nest.axes[axis].extent);
  return points;
}

Size with_axes(const Size& index, const std::vector<Size>& values) {
  return substitute(index, [&](Symbol symbol) {
    return symbol.kind == Symbol::Kind::Axis ? values[symbol.id] : Size(symbol);
  });
}

AxisSet axes_of(const Size& index) {
  AxisSet axes;
  for (const Term& term : index.terms()) {
    for (const Factor& factor : term.factors) {
      if (factor.op != Factor::Op::Symbol) {
        axes |= axes_of(factor.left) | axes_of(factor.right);
      } else if (factor.symbol.kind == Symbol::Kind::Axis) {
        axes.set(factor.symbol.id);
      }
    }
  }
  return axes;
}

AxisSet axes_of(const Access& access) {
  AxisSet axes;
  for (const structured::Dimension& dim : access.dims) axes |= axes_of(dim.index);
  return axes;
}

AxisSet axes_of(const structured::Predicate& predicate) {
  AxisSet axes;
  for (const Size& condition : predicate) axes |= axes_of(condition);
  return axes;
}

std::vector<AxisSet> dependence(const Nest& nest) {
  const AxisSet kept = kept_axes(nest);
  std::vector<AxisSet> all;
  all.reserve(nest.body.size());
  for (const structured::Node& node : nest.body) {
    AxisSet axes;
    for (const NodeId operand : node.operands) axes |= all[operand];
    visit_indices(node, [&](const Size& index) { axes |= axes_of(index); });
    all.push_back(std::holds_alternative<structured::Reducer>(node.op) ? axes & kept : axes);
  }
  return all;
}

std::vector<NodeId> loads_of(const Nest& nest, BufferId buffer) {
  std::vector<NodeId> loads = nodes_of<Load>(nest);
  std::erase_if(loads, [&](NodeId id) { return load_at(nest, id).access.buffer != buffer; });
  return loads;
}

std::vector<NodeId> sweep_loads(const Nest& nest, const std::vector<AxisSet>& varies) {
  const AxisSet reduced = reduced_axes(nest);
  std::vector<NodeId> loads = nodes_of<Load>(nest);
  std::erase_if(loads, [&](NodeId id) { return (varies[id] & reduced).none(); });
  return loads;
}

std::vector<NodeId> weight_loads(const Nest& nest, const std::vector<AxisSet>& varies,
                                 const std::vector<bool>& is_constant) {
  std::vector<NodeId> loads = sweep_loads(nest, varies);
  std::erase_if(loads, [&](NodeId id) { return !is_constant[load_at(nest, id).access.buffer]; });
  return loads;
}

std::vector<const Access*> accesses(const Nest& nest) {
  auto all = mapped(nodes_of<Load>(nest), [&](NodeId id) { return &load_at(nest, id).access; });
  for (const structured::Store& store : nest.stores) all.push_back(&store.access);
  return all;
}

std::optional<int> plain_axis(const structured::Dimension& dim, const std::vector<Axis>& axes) {
  const std::optional<Symbol> symbol = dim.index.symbol();
  if (!symbol || symbol->kind != Symbol::Kind::Axis) return std::nullopt;
  return axes[symbol->id].extent == dim.size ? std::optional(symbol->id) : std::nullopt;
}

bool is_plain(const Access& access, const Nest& nest) {
  return std::ranges::all_of(access.dims, [&](const structured::Dimension& dim) {
    return plain_axis(dim, nest.axes).has_value();
  });
}

AxisSet sliding_axes(const Access& access, const Nest& nest) {
  AxisSet sliding;
  for (const structured::Dimension& dim : access.dims) {
    const AxisSet axes = axes_of(dim.index);
    if ((axes & kept_axes(nest)).any() && (axes & reduced_axes(nest)).any()) sliding |= axes;
  }
  return sliding;
}

bool spans(const Access& access, const Nest& nest) {
  return axes_of(access) == all_axes(nest) && !uses(offset(access), Symbol::Kind::Node);
}

bool is_bijective(const Nest& nest, NodeId load, const AxisSet& axes) {
  const auto& [access, predicate] = load_at(nest, load);
  AxisSet seen;
  for (const structured::Dimension& dim : access.dims) {
    const std::optional<int> axis = plain_axis(dim, nest.axes);
    if (!axis || seen[*axis]) return false;
    seen.set(*axis);
  }
  return predicate.empty() && seen == axes;
}

bool is_ordered(const Nest& nest) {
  return std::ranges::any_of(nest.body, [](const structured::Node& node) {
    const auto* reducer = std::get_if<structured::Reducer>(&node.op);
    return reducer && !commutes(*reducer);
  });
}

bool order_matters(const Nest& nest) {
  return std::ranges::any_of(nodes_of<structured::Reducer>(nest), [&](NodeId id) {
    const auto& reducer = std::get<structured::Reducer>(nest.body[id].op);
    return reducer.custom || rounds(reducer, nest.body[id].type);
  });
}

bool is_arithmetic_on_sizes(const Nest& nest) {
  return nest.axes.empty() && nodes_of<Load>(nest).empty();
}

bool is_contraction(const Nest& nest) {
  const AxisSet reduced = reduced_axes(nest);
  if (reduced.none()) return false;
  const std::vector<AxisSet> varies = dependence(nest);
  std::vector<AxisSet> operands;
  for (const NodeId load : sweep_loads(nest, varies)) {
    const AxisSet kept = varies[load] & ~reduced;
    for (const AxisSet& other : operands) {
      if ((kept & ~other).any() && (other & ~kept).any()) return true;
    }
    operands.push_back(kept);
  }
  return false;
}

std::vector<NodeId> shared_along(const Nest& nest, int axis, int other_axis) {
  const std::vector<AxisSet> varies = dependence(nest);
  const AxisSet reduced = reduced_axes(nest);
  std::vector<NodeId> shared;
  for (NodeId user = 0; user < nest.body.size(); ++user) {
    if (!varies[user][axis]) continue;
    for (const NodeId node : nest.body[user].operands) {
      const AxisSet& axes = varies[node];
      if (axes[other_axis] && !axes[axis] && (axes & reduced).any()) intern(shared, node);
    }
  }
  return shared;
}

AxisSet axes_beside(const Nest& nest, int axis, int other_axis) {
  const std::vector<AxisSet> varies = dependence(nest);
  AxisSet axes = kept_axes(nest).reset(other_axis);
  for (const NodeId id : shared_along(nest, axis, other_axis)) axes &= ~varies[id];
  return axes;
}

std::optional<NodeId> padded_operand(const Nest& nest) {
  std::vector<NodeId> loads = sweep_loads(nest, dependence(nest));
  std::erase_if(loads, [&](NodeId id) { return load_at(nest, id).predicate.empty(); });
  if (loads.size() != 1 || !nest.body[loads.front()].operands.empty()) return std::nullopt;
  return loads.front();
}

}  // namespace tilefold::fuse
