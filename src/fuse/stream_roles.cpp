#include "fuse/stream_roles.h"

#include <algorithm>
#include <set>

#include "fuse/pivots.h"
#include "fuse/shared_axes.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Reducer;
using structured::Store;
using enum Knowledge::Kind;
using enum ScalarOp;

bool is_exact(const Knowledge& value) { return value.kind == Exact; }

bool reduces(const Nest& nest, const std::vector<int>& axes) {
  return !axes.empty() && axes == members(reduced_axes(nest));
}

/// Whether the stage has one result for each point of the outer axes.
bool is_row_reduction(const Stage& stage, const StreamRole& role) {
  return reduces(stage.nest, role.axes) && kept_axes(stage.nest) == set_of(stage.outer);
}

/// The operand in which the node is linear, if all others are exact.
std::optional<NodeId> linear_operand(const structured::Node& node,
                                     const std::vector<Knowledge>& known) {
  const auto is_inexact = [&](NodeId operand) { return !is_exact(known[operand]); };
  const auto* op = std::get_if<ScalarOp>(&node.op);
  if (!op || std::ranges::count_if(node.operands, is_inexact) != 1) return std::nullopt;
  const auto operand = std::ranges::find_if(node.operands, is_inexact);
  const bool is_linear = *op == Mul || (*op == Div && operand == node.operands.begin());
  return is_linear ? std::optional(*operand) : std::nullopt;
}

bool can_reduce_by_chunk(const Nest& nest, const StreamRole& role) {
  return std::ranges::all_of(nodes_of<Reducer>(nest), [&](NodeId id) {
    const NodeId element = nest.body[id].operands.front();
    const Reducer::Kind kind = std::get<Reducer>(nest.body[id].op).kind;
    const bool is_sum = kind == Reducer::Kind::Sum;
    return is_exact(role.known[id]) || (is_sum && role.sums.contains(element)) ||
           ((is_sum || kind == Reducer::Kind::SumApart) && role.known[element].kind == Scaled);
  });
}

class RoleFinder {
 public:
  explicit RoleFinder(const Kernel& kernel) : kernel_(kernel) {}

  std::vector<StreamRole> run(int seed) && {
    for (std::vector<int>& axes : axes_shared_with(kernel_, seed)) {
      roles_.push_back({.axes = std::move(axes)});
      reducers_.clear();
      for (NodeId id = 0; id < stage().nest.body.size(); ++id) {
        reducers_.push_back(reducers_behind(id));
        role().known.push_back(knowledge(id));
      }
      role().kind = choose_kind();
      if (role().kind != StreamRole::Kind::Before) note_stores();
    }
    return std::move(roles_);
  }

 private:
  /// A buffer that is not complete before the stream starts.
  struct Written {
    Knowledge known{Late};
    std::optional<std::vector<Walk>> walks;  ///< of the streamed axes
    std::set<StageNode> reducers;
  };

  int at() const { return length(roles_) - 1; }
  const Stage& stage() const { return kernel_.stages[at()]; }
  StreamRole& role() { return roles_.back(); }
  const StreamRole& role() const { return roles_.back(); }

  std::set<StageNode> reducers_behind(NodeId id) const {
    const structured::Node& node = stage().nest.body[id];
    if (std::holds_alternative<Reducer>(node.op)) return {{at(), id}};
    std::set<StageNode> all;
    const auto* load = std::get_if<Load>(&node.op);
    if (load && written_.contains(load->access.buffer))
      all = written_.at(load->access.buffer).reducers;
    for (const NodeId operand : node.operands)
      all.insert(reducers_[operand].begin(), reducers_[operand].end());
    return all;
  }

  /// The reducer of x whose result for a chunk can stand in for m. It must be the one that m comes
  /// from, or the two could disagree about the infinities among x.
  std::optional<StageNode> pivot_for(std::optional<Deviation> deviation, Reducer::Kind kind) const {
    if (!deviation || !is_row_reduction(stage(), role())) return std::nullopt;
    const auto [x, m] = *deviation;
    if (!is_exact(role().known[x]) || role().known[m].kind != Late || reducers_[m].size() != 1 ||
        (dependence(stage().nest)[m] & reduced_axes(stage().nest)).any()) {
      return std::nullopt;
    }
    const StageNode pivot = *reducers_[m].begin();
    const Stage& earlier = kernel_.stages[pivot.stage];
    const StreamRole& its_role = roles_[pivot.stage];
    const bool fits = its_role.kind == StreamRole::Kind::Reduction &&
                      is_row_reduction(earlier, its_role) && is_exact(its_role.known[pivot.node]) &&
                      reducer_of(earlier, kind, stage(), x) == pivot.node;
    return fits ? std::optional(pivot) : std::nullopt;
  }

  /// Also notes the node's pivot, if it has one.
  Knowledge knowledge(NodeId id) {
    const Nest& nest = stage().nest;
    const structured::Node& node = nest.body[id];
    const std::vector<Knowledge>& known = role().known;
    if (std::ranges::all_of(node.operands, [&](NodeId from) { return is_exact(known[from]); })) {
      const auto* load = std::get_if<Load>(&node.op);
      if (!load || !written_.contains(load->access.buffer)) return {Exact};
      const Written& source = written_.at(load->access.buffer);
      const bool is_own_chunk = walks_of(load->access, nest, role().axes) == source.walks;
      return is_own_chunk ? source.known : Knowledge{Late};
    }
    if (const auto maximum = pivot_for(shifted_exponential(nest, id), Reducer::Kind::Max)) {
      role().maxima[id] = *maximum;
      return {Scaled, {at(), id}};
    }
    if (const auto sum = pivot_for(squared_deviation(nest, id), Reducer::Kind::Sum))
      role().sums[id] = *sum;
    const std::optional<NodeId> operand = linear_operand(node, known);
    return operand ? known[*operand] : Knowledge{Late};
  }

  /// Whether a chunk can make each store that others outside the kernel wait for.
  bool stores_by_chunk() const {
    const Nest& nest = stage().nest;
    return std::ranges::all_of(nest.stores, [&](const Store& store) {
      if (!is_for_each_element(store, nest, role())) return true;
      return walks_of(store.access, nest, role().axes) &&
             (is_exact(role().known[store.value]) ||
              contains(kernel_.scratch, store.access.buffer));
    });
  }

  StreamRole::Kind choose_kind() const {
    using enum StreamRole::Kind;
    const Nest& nest = stage().nest;
    const bool knows_all = std::ranges::all_of(role().known, is_exact);
    if (stage().selection) {
      // It takes the chunks of a row, but not chunks of rows.
      if (reduces(nest, role().axes) && knows_all) return Selection;
    } else if (stores_by_chunk()) {
      if (keeps(nest, role().axes) && knows_all) return Producer;
      if (reduces(nest, role().axes) && can_reduce_by_chunk(nest, role())) return Reduction;
    }
    const auto is_written = [&](BufferId buffer) { return written_.contains(buffer); };
    return std::ranges::any_of(buffers_read(nest), is_written) ? After : Before;
  }

  void note_stores() {
    const Nest& nest = stage().nest;
    for (const Store& store : nest.stores) {
      Written& written = written_[store.access.buffer];
      written.reducers = reducers_[store.value];
      if (role().kind == StreamRole::Kind::After || !is_for_each_element(store, nest, role()))
        continue;
      written.known = role().known[store.value];
      written.walks = walks_of(store.access, nest, role().axes);
    }
  }

  const Kernel& kernel_;
  std::vector<StreamRole> roles_;  ///< the last is of the stage at hand
  /// For each node of that stage, the reducers whose results it is made of.
  std::vector<std::set<StageNode>> reducers_;
  std::map<BufferId, Written> written_;
};

}  // namespace

std::vector<StreamRole> stream_roles(const Kernel& kernel, int seed) {
  return RoleFinder(kernel).run(seed);
}

bool keeps(const Nest& nest, const std::vector<int>& axes) {
  return !axes.empty() && (set_of(axes) & reduced_axes(nest)).none();
}

bool is_for_each_element(const Store& store, const Nest& nest, const StreamRole& role) {
  return keeps(nest, role.axes) || happens_in_sweep(nest, store);
}

}  // namespace tilefold::fuse
