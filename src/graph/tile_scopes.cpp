// Which ops take a tile shape, and which of their loops its sizes go to.

#include "graph/tile_scopes.h"

#include <algorithm>
#include <set>

#include "graph/definition.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::graph {
namespace {

using structured::Nest;
using structured::TileShape;
using Sizes = std::vector<std::int64_t>;

/// Each thread holds a tile of states, which beyond this no cache could.
constexpr std::int64_t kMaxTileElements = std::int64_t{1} << 20;
/// Each brings two loops, and the time to compile grows steeply with their depth.
constexpr int kMaxTileRank = 8;

bool is_too_large(const Sizes& sizes) {
  double elements = 1;
  for (const std::int64_t size : sizes) elements *= static_cast<double>(size);
  return elements > kMaxTileElements;
}

void check(const Graph& graph, const TileShape& shape) {
  const Sizes& sizes = shape.sizes;
  if (sizes.empty() || length(sizes) > kMaxTileRank) {
    graph.fail("a tile shape has from 1 to {} sizes, but this has {}", kMaxTileRank, sizes.size());
  }
  for (const std::int64_t size : sizes) {
    if (size < 1) graph.fail("a tile's sizes must be at least 1, but one is {}", size);
  }
  // A product has a tile of its result and one of each operand.
  const std::vector<Sizes> tiles =
      shape.is_for_products
          ? std::vector<Sizes>{{sizes[0], sizes[1]}, {sizes[0], sizes[2]}, {sizes[2], sizes[1]}}
          : std::vector<Sizes>{sizes};
  for (const Sizes& tile : tiles) {
    if (is_too_large(tile)) {
      graph.fail("{} are too large to hold; a tile may have up to {} elements",
                 to_string(TileShape{tile}), kMaxTileElements);
    }
  }
}

template <typename... Ops>
bool is_one_of(const Node& node) {
  return (std::holds_alternative<Ops>(node.op) || ...);
}

bool is_product(const Node& node) {
  const auto* defined = std::get_if<op::Defined>(&node.op);
  if (!defined) return is_one_of<op::Contract>(node);
  const Definition& definition = *defined->definition;
  const auto is_tensor = [](const IndexMap& map) { return !map.empty(); };
  return !definition.reduced.empty() && std::ranges::count_if(definition.maps, is_tensor) > 1;
}

bool suits(const TileShape& shape, const Graph& graph, const Node& node) {
  if (shape.is_for_products) return is_product(node);
  const std::size_t count = shape.sizes.size();
  if (is_one_of<op::Reduce>(node)) return count == graph[node.operands[0]].shape.size();
  if (const auto* defined = std::get_if<op::Defined>(&node.op);
      defined && count == node.shape.size() + defined->definition->reduced.size()) {
    return true;
  }
  return count == node.shape.size() &&
         is_one_of<op::Elementwise, op::Defined, op::Windows, op::Transpose, op::Broadcast,
                   op::Slice, op::Pad, op::Concat, op::Gather>(node);
}

/// The loads that move along the axis.
std::set<structured::NodeId> loads_along(const Nest& nest, int axis) {
  std::set<structured::NodeId> loads;
  for (structured::NodeId id = 0; id < nest.body.size(); ++id) {
    const auto* load = std::get_if<structured::Load>(&nest.body[id].op);
    if (load && uses(offset(load->access), Symbol::axis(axis))) loads.insert(id);
  }
  return loads;
}

/// The columns are the last kept axis that an operand lacks, and the rows the last before it that
/// belongs to other operands. Axes that all operands have, such as a batch, get no size.
void size_product(Nest& nest, int kept, const Sizes& sizes) {
  std::set<structured::NodeId> operands;
  for (int axis = kept < length(nest.axes) ? kept : 0; axis < length(nest.axes); ++axis)
    operands.merge(loads_along(nest, axis));
  if (kept < length(nest.axes)) nest.axes.back().tile = sizes[2];

  std::optional<std::set<structured::NodeId>> with_columns;
  int columns = -1;
  for (int axis = kept - 1; axis >= 0; --axis) {
    std::set<structured::NodeId> own = loads_along(nest, axis);
    std::erase_if(own, [&](structured::NodeId id) { return !operands.contains(id); });
    if (own == operands || own == with_columns || nest.axes[axis].extent == 1) continue;
    if (with_columns) {
      nest.axes[axis].tile = sizes[0];
      nest.axes[columns].tile = sizes[1];
      return;
    }
    with_columns = std::move(own);
    columns = axis;
  }
  // A matrix times a vector has rows alone, and a vector times a matrix columns.
  if (with_columns)
    nest.axes[columns].tile = sizes[with_columns->contains(*operands.begin()) ? 0 : 1];
}

}  // namespace

void TileScopes::open(const Graph& graph, TileShape shape) {
  check(graph, shape);
  open_.push_back({std::move(shape), graph.origin()});
}

void TileScopes::close_to(int depth) {
  for (; !open_.empty() && length(open_) > depth; open_.pop_back()) {
    if (!open_.back().is_used && !unused_) unused_ = open_.back();
  }
}

std::optional<TileShape> TileScopes::shape_for(const Graph& graph, const Node& node) {
  std::optional<TileShape> innermost;
  const TileShape* longest = nullptr;
  for (Scope& scope : open_) {
    const TileShape& shape = scope.shape;
    if (suits(shape, graph, node)) {
      scope.is_used = true;
      // A defined product may suit both kinds, and then takes the one that is meant for it.
      if (shape.is_for_products || !innermost || !innermost->is_for_products) innermost = shape;
    }
    if (!shape.is_for_products && (!longest || shape.sizes.size() > longest->sizes.size()))
      longest = &shape;
  }
  // What has fewer axes may be work on a reduction's result. More can only be a mistake.
  const std::size_t rank = is_one_of<op::Reduce>(node) ? graph[node.operands[0]].shape.size() : 0;
  if (longest && rank > longest->sizes.size()) {
    graph.fail("{} do not suit an operand of rank {}; give one size for each axis",
               to_string(*longest), rank);
  }
  return innermost;
}

void TileScopes::require_all_used() const {
  if (!unused_) return;
  const auto& [shape, origin, is_used] = *unused_;
  fail("{}: {} shape nothing: {}", origin, to_string(shape),
       shape.is_for_products
           ? "no product is in their scope"
           : fmt::format("no reduction or elementwise op in their scope has rank {}. Give one size "
                         "for each axis, or use product tiles for a product",
                         shape.sizes.size()));
}

void size_tiles(Nest& nest, const Node& node) {
  if (!node.tile_shape) return;
  const Sizes& sizes = node.tile_shape->sizes;
  const int kept = length(node.shape);
  if (node.tile_shape->is_for_products) {
    size_product(nest, kept, sizes);
  } else if (const auto* reduction = std::get_if<op::Reduce>(&node.op)) {
    int next_kept = 0;
    int next_reduced = kept;
    for (int k = 0; k < length(sizes); ++k)
      nest.axes[contains(reduction->axes, k) ? next_reduced++ : next_kept++].tile = sizes[k];
  } else {
    // Work on one value for each row has nothing to fill a tile's lanes with.
    if (length(nest.axes) == kept && node.shape.back() == 1 && sizes.back() > 1) return;
    for (int k = 0; k < length(sizes); ++k) nest.axes[k].tile = sizes[k];
  }
  if (is_tiled(nest)) nest.tile_shapes = {*node.tile_shape};
}

}  // namespace tilefold::graph
