#include "fuse/divisors.h"

#include <algorithm>

#include "fuse/merge.h"
#include "fuse/pivots.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Reducer;
using enum ScalarOp;

/// A node of a stage.
struct Source {
  const Nest* nest;
  NodeId node;
};

/// Where the value is computed, past casts and the kernel's own buffers.
Source source_of(const Kernel& kernel, Source value) {
  const structured::Node& node = value.nest->body[value.node];
  const auto* op = std::get_if<ScalarOp>(&node.op);
  if (op && (*op == Cast || *op == Narrow))
    return source_of(kernel, {value.nest, node.operands[0]});
  const auto* load = std::get_if<Load>(&node.op);
  if (!load) return value;
  for (const Stage& stage : kernel.stages) {
    for (const structured::Store& store : stage.nest.stores) {
      if (store.access.buffer == load->access.buffer)
        return source_of(kernel, {&stage.nest, store.value});
    }
  }
  return value;
}

bool is_softmax_numerator(const Kernel& kernel, Source value) {
  const auto [nest, node] = source_of(kernel, value);
  const std::optional<Deviation> deviation = shifted_exponential(*nest, node);
  if (!deviation) return false;
  const auto [peaks, peak] = source_of(kernel, {nest, deviation->center});
  const structured::Node& part = peaks->body[peak];
  return std::holds_alternative<structured::Part>(part.op) &&
         std::get<Reducer>(peaks->body[part.operands[0]].op).kind == Reducer::Kind::Max;
}

/// A sum's element `op(numerator, scale) * other`, where the scale is the same all through the sum.
struct Scaled {
  ScalarOp op;
  NodeId numerator, scale, other;
};

std::optional<Scaled> scaled_element(const Kernel& kernel, const Nest& nest, NodeId reducer) {
  if (std::get<Reducer>(nest.body[reducer].op).kind != Reducer::Kind::Sum) return std::nullopt;
  const std::span<const NodeId> factors =
      operands_of(nest.body, nest.body[reducer].operands[0], Mul);
  for (int side = 0; side < length(factors); ++side) {
    for (const ScalarOp op : {Mul, Div}) {
      const std::span<const NodeId> weight = operands_of(nest.body, factors[side], op);
      if (!weight.empty() && is_softmax_numerator(kernel, {&nest, weight[0]}) &&
          (dependence(nest)[weight[1]] & reduced_axes(nest)).none()) {
        return Scaled{op, weight[0], weight[1], factors[1 - side]};
      }
    }
  }
  return std::nullopt;
}

std::optional<Nest> with_divisors_outside(const Kernel& kernel, const Nest& nest) {
  bool has_moved = false;
  Nest result{.axes = nest.axes};
  Copier copier(nest, result, same_axes(length(nest.axes)));
  copier.intercept = [&](NodeId id) -> std::optional<Expr> {
    if (!std::holds_alternative<structured::Part>(nest.body[id].op)) return std::nullopt;
    const std::optional<Scaled> scaled = scaled_element(kernel, nest, nest.body[id].operands[0]);
    if (!scaled) return std::nullopt;
    has_moved = true;
    const Expr element = copier.copy(scaled->numerator) * copier.copy(scaled->other);
    const Expr sum = result.body.reduce({Reducer::Kind::Sum}, {&element, 1}).front();
    // An empty sum is 0, whatever its divisor.
    return select(result.body.holds({volume(nest, reduced_axes(nest)) - 1}),
                  apply(scaled->op, sum, copier.copy(scaled->scale)), sum);
  };
  copier.copy_effects();
  return has_moved ? std::optional(pruned(std::move(result))) : std::nullopt;
}

/// Does away with the elementwise stage, if all that it does is divide for one sum.
void dissolve_division(Kernel& kernel, int at) {
  const Nest& division = kernel.stages[at].nest;
  const BufferId buffer = division.stores.front().access.buffer;
  const auto reads_it = [&](const Stage& stage) { return !loads_of(stage.nest, buffer).empty(); };
  if (reduced_axes(division).any() || division.stores.size() > 1 ||
      !contains(kernel.scratch, buffer) || std::ranges::count_if(kernel.stages, reads_it) > 1) {
    return;
  }
  if (!is_plain(division.stores.front().access, division)) return;
  Nest& reader = std::ranges::find_if(kernel.stages, reads_it)->nest;
  std::optional<Nest> merged = inline_producer(reader, division, Sharing::Private);
  if (!merged || merged->axes != reader.axes) return;
  merged = with_divisors_outside(kernel, *merged);
  if (!merged) return;
  reader = std::move(*merged);
  kernel.stages.erase(kernel.stages.begin() + at);
  std::erase(kernel.scratch, buffer);
}

}  // namespace

void move_divisors_out_of_sums(Kernel& kernel) {
  for (int at = length(kernel.stages) - 1; at > 0; --at) {
    Nest& nest = kernel.stages[at].nest;
    if (std::optional<Nest> moved = with_divisors_outside(kernel, nest)) nest = std::move(*moved);
    dissolve_division(kernel, at);
  }
}

}  // namespace tilefold::fuse
