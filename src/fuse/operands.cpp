#include "fuse/operands.h"

#include <map>
#include <utility>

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

Nest with_operands_prepared(const Nest& nest, Program& program) {
  const std::map<NodeId, NodeId> prepared = made_of_one_operand(nest);
  Nest result{.axes = nest.axes};
  Copier copier(nest, result, same_axes(length(nest.axes)));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    const auto found = prepared.find(id);
    if (found == prepared.end()) return std::nullopt;
    const NodeId load = found->second;
    const auto work = [&](Nest& whole, Expr element) {
      Copier for_element(nest, whole, {});
      for_element.intercept = [&](NodeId node) {
        return node == load ? std::optional(element) : std::nullopt;
      };
      return for_element.copy(id);
    };
    Access access = copier.copy(load_at(nest, load).access);
    access.buffer = for_whole_operand(load_at(nest, load).access, nest, program, work).buffer;
    return result.body.load(std::move(access), nest.body[id].type);
  };
  copier.copy_effects();
  return result;
}

}  // namespace

Access for_whole_operand(Access operand, const Nest& user, Program& program,
                         const std::function<Expr(Nest&, Expr)>& work) {
  Nest whole{.origins = user.origins};
  Access all = operand;
  for (structured::Dimension& dim : all.dims)
    dim.index = Symbol::axis(append(whole.axes, {dim.size}));
  const Expr result = work(whole, whole.body.load(all, program.buffers[all.buffer].type));
  operand.buffer = all.buffer =
      append(program.buffers, {.type = result.type(), .count = element_count(all)});
  whole.stores.push_back({std::move(all), result.id()});
  program.steps.emplace_back(std::move(whole));
  return operand;
}

void separate_work_on_operands(Program& program) {
  for (structured::Step& step : std::exchange(program.steps, {})) {
    auto* nest = std::get_if<Nest>(&step);
    if (nest && is_contraction(*nest)) *nest = with_operands_prepared(*nest, program);
    program.steps.push_back(std::move(step));
  }
}

}  // namespace tilefold::fuse
