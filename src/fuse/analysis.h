#pragma once

// Questions about one nest.

#include <algorithm>
#include <bitset>
#include <optional>
#include <vector>

#include "structured/program.h"

namespace tilefold::fuse {

using structured::Access;
using structured::Axis;
using structured::BufferId;
using structured::Load;
using structured::Nest;
using structured::NodeId;

using AxisSet = std::bitset<128>;

AxisSet all_axes(const Nest& nest);
AxisSet kept_axes(const Nest& nest);
AxisSet reduced_axes(const Nest& nest);
std::vector<int> members(const AxisSet& axes);
AxisSet set_of(const std::vector<int>& axes);
Size volume(const Nest& nest, const AxisSet& axes);
double estimated_volume(const Nest& nest, const AxisSet& axes);

/// Visits the expressions of the node that may use axes and nodes.
template <typename Visit>
void visit_indices(const structured::Node& node, const Visit& visit) {
  if (const auto* index = std::get_if<structured::Index>(&node.op)) visit(index->value);
  if (const auto* holds = std::get_if<structured::Holds>(&node.op))
    std::ranges::for_each(holds->predicate, visit);
  if (const auto* load = std::get_if<Load>(&node.op)) {
    for (const structured::Dimension& dim : load->access.dims) visit(dim.index);
    std::ranges::for_each(load->predicate, visit);
  }
}

/// For each node, the axes along which its value changes.
std::vector<AxisSet> dependence(const Nest& nest);
/// `index`, with `values[k]` in place of axis k.
Size with_axes(const Size& index, const std::vector<Size>& values);
AxisSet axes_of(const Size& index);
AxisSet axes_of(const Access& access);
AxisSet axes_of(const structured::Predicate& predicate);

/// The nodes that hold an `Op`.
template <typename Op>
std::vector<NodeId> nodes_of(const Nest& nest) {
  std::vector<NodeId> found;
  for (NodeId id = 0; id < nest.body.size(); ++id) {
    if (std::holds_alternative<Op>(nest.body[id].op)) found.push_back(id);
  }
  return found;
}

inline const Load& load_at(const Nest& nest, NodeId id) { return std::get<Load>(nest.body[id].op); }

/// The nodes that load from `buffer`.
std::vector<NodeId> loads_of(const Nest& nest, BufferId buffer);

/// The loads that change along a reduced axis. `varies` is the nest's dependence.
std::vector<NodeId> sweep_loads(const Nest& nest, const std::vector<AxisSet>& varies);

/// Those of them that read constants. A product packs these once.
std::vector<NodeId> weight_loads(const Nest& nest, const std::vector<AxisSet>& varies,
                                 const std::vector<bool>& is_constant);

/// The accesses of all loads, and then of all stores.
std::vector<const Access*> accesses(const Nest& nest);

/// The axis that walks the whole of this dimension, first element to last, if one does.
std::optional<int> plain_axis(const structured::Dimension& dim, const std::vector<Axis>& axes);

/// Whether each dimension has such an axis.
bool is_plain(const Access& access, const Nest& nest);

/// The axes that share a dimension of the access as a window's place and its cells do.
AxisSet sliding_axes(const Access& access, const Nest& nest);

/// Whether the access moves along every axis, and gathers along none.
bool spans(const Access& access, const Nest& nest);

/// Whether the points of `axes` and the elements of the load's buffer pair off one to one.
bool is_bijective(const Nest& nest, NodeId load, const AxisSet& axes);

/// Whether a reducer needs its elements in their order.
bool is_ordered(const Nest& nest);

/// Whether the order of the sweep can change the rounding.
bool order_matters(const Nest& nest);

/// Whether the nest makes one value out of sizes alone.
bool is_arithmetic_on_sizes(const Nest& nest);

/// Whether the sweep has two operands that each lack a kept axis that the other has.
bool is_contraction(const Nest& nest);

/// The last values of a product's sweep that change along `other_axis` and not along `axis`.
std::vector<NodeId> shared_along(const Nest& nest, int axis, int other_axis);

/// `axis`, and the other kept axes along which those values stay the same.
AxisSet axes_beside(const Nest& nest, int axis, int other_axis);

/// The only load of the sweep that has a predicate, if there is one, and it gathers nothing.
std::optional<NodeId> padded_operand(const Nest& nest);

}  // namespace tilefold::fuse
