// Sums of products: matrix products, convolutions and einsum.

#include <map>

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::graph {
namespace {

using Labels = std::vector<int>;

/// The size of each label. Axes of one operand that share a label form a diagonal.
std::map<int, Size> label_sizes(std::span<const Value> operands, std::span<const Labels> labels) {
  Graph& graph = operands[0].graph();
  std::map<int, Size> sizes;
  for (int i = 0; i < length(operands); ++i) {
    for (int k = 0; k < operands[i].rank(); ++k) {
      graph.facts().require(Relation::Equal, operands[i].size(position(labels[i], labels[i][k])),
                            operands[i].size(k), graph.rule("a diagonal's sizes must be equal"));
      Size& size = sizes.try_emplace(labels[i][k], 1).first->second;
      size = graph.facts().broadcast(size, operands[i].size(k),
                                     graph.rule("sizes that line up must be equal or 1"));
    }
  }
  return sizes;
}

/// For one or two operands.
Value add_contraction(std::span<const Value> operands, std::span<const Labels> labels,
                      const Labels& result) {
  const std::map<int, Size> sizes = label_sizes(operands, labels);
  Labels loops = result;
  op::Contract op;
  for (const Labels& own : labels) {
    op.labels.push_back(mapped(own, [&](int label) { return intern(loops, label); }));
  }
  for (int k = length(result); k < length(loops); ++k) op.summed.push_back(sizes.at(loops[k]));
  return add_node(std::move(op), operands, operands[0].type(),
                  mapped(result, [&](int label) { return sizes.at(label); }));
}

}  // namespace

Value contract(std::vector<Value> operands, std::vector<Labels> labels, Labels result) {
  ensure(!operands.empty() && operands.size() == labels.size(), "each operand needs its labels");
  const Graph& graph = operands[0].graph();
  const DType type = common_type(operands);
  require_numbers(operands[0]);
  std::map<int, int> last_user;
  for (int i = 0; i < length(operands); ++i) {
    if (length(labels[i]) != operands[i].rank()) {
      graph.fail("operand {} has rank {}, but {} labels", i, operands[i].rank(), labels[i].size());
    }
    for (const int label : labels[i]) last_user[label] = i;
  }
  for (int k = 0; k < length(result); ++k) {
    if (!last_user.contains(result[k])) graph.fail("no operand has the result's axis {}", k);
    if (position(result, result[k]) != k) graph.fail("the result has a label twice");
  }
  // Widened by ops of their own, the operands need not be widened again for each use.
  for (Value& operand : operands) operand = cast(operand, compute_type(type));
  if (operands.size() <= 2) return narrow(add_contraction(operands, labels, result), type);

  // From left to right, summing over each label as soon as nothing later has it.

  for (int i = 1; i < length(operands); ++i) {
    const auto pair = std::span(labels).subspan(i - 1, 2);
    Labels needed = i + 1 == length(operands) ? result : Labels();
    for (const Labels& own : pair) {
      for (const int label : own) {
        if (contains(result, label) || last_user[label] > i) intern(needed, label);
      }
    }
    operands[i] = add_contraction(std::span(operands).subspan(i - 1, 2), pair, needed);
    labels[i] = needed;
  }
  return narrow(operands.back(), type);
}

BufferId lower(const op::Contract& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node, lowering.shape(node),
                   lowering.graph().facts().simplify(op.summed));
  const auto factor = [&](int i) { return nest.load_along(node.operands[i], op.labels[i]); };
  const Expr first = factor(0);
  return nest.finish_reduction({Reducer::Kind::Sum},
                               node.operands.size() == 1 ? first : first * factor(1));
}

}  // namespace tilefold::graph
