#include "fuse/operands.h"

#include <map>
#include <utility>

#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Program;

/// The last values that change with one load of the sweep and nothing else, each with its load.
std::map<NodeId, NodeId> made_of_one_operand(const Nest& nest) {
  const std::vector<AxisSet> varies = dependence(nest);
  std::map<NodeId, NodeId> loads, last;
  for (const NodeId id : sweep_loads(nest, varies)) loads[id] = id;
  for (NodeId id = 0; id < nest.body.size(); ++id) {
    const structured::Node& node = nest.body[id];
    std::vector<NodeId> sources;
    for (const NodeId operand : node.operands) {
      if (varies[operand].any()) intern(sources, loads.contains(operand) ? loads[operand] : -1);
    }
    if (std::holds_alternative<ScalarOp>(node.op) && sources.size() == 1 && sources[0] >= 0) {
      loads[id] = sources[0];
      continue;
    }
    for (const NodeId operand : node.operands) {
      const auto found = loads.find(operand);
      if (found != loads.end() && found->second != operand) last.insert(*found);
    }
  }
  return last;
}

/// Adds a nest that computes `value` for each element of the load's buffer, and gives its buffer.
BufferId for_whole_operand(const Nest& nest, NodeId value, NodeId load, Program& program) {
  Access access = load_at(nest, load).access;
  Nest whole{.origins = nest.origins};
  for (structured::Dimension& dim : access.dims)
    dim.index = Symbol::axis(append(whole.axes, {dim.size}));
  Copier copier(nest, whole, {});
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    if (id != load) return std::nullopt;
    return whole.body.load(access, nest.body[load].type);
  };
  const Expr result = copier.copy(value);
  access.buffer = append(program.buffers, {.type = result.type(), .count = element_count(access)});
  whole.stores.push_back({access, result.id()});
  program.steps.emplace_back(std::move(whole));
  return access.buffer;
}

Nest with_operands_prepared(const Nest& nest, Program& program) {
  const std::map<NodeId, NodeId> prepared = made_of_one_operand(nest);
  Nest result{.axes = nest.axes};
  Copier copier(nest, result, same_axes(length(nest.axes)));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto found = prepared.find(id);
    if (found == prepared.end()) return std::nullopt;
    Access access = copier.copy(load_at(nest, found->second).access);
    access.buffer = for_whole_operand(nest, id, found->second, program);
    return result.body.load(std::move(access), nest.body[id].type);
  };
  copier.copy_effects();
  return result;
}

}  // namespace

void separate_work_on_operands(Program& program) {
  for (structured::Step& step : std::exchange(program.steps, {})) {
    auto* nest = std::get_if<Nest>(&step);
    if (nest && is_contraction(*nest)) *nest = with_operands_prepared(*nest, program);
    program.steps.push_back(std::move(step));
  }
}

}  // namespace tilefold::fuse
