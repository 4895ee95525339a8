#include "graph/composites/losses.h"

#include "graph/composites/arithmetic.h"
#include "graph/composites/indexing.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"

namespace tilefold::graph {

Value negative_log_likelihood(Value log_probabilities, Value labels, std::optional<Value> weights,
                              std::optional<std::int64_t> ignored, LossReduction reduction) {
  const Value x = widen_float(log_probabilities);
  Graph& graph = x.graph();
  require_rank_at_least(x, 2, "the scores");
  require_shape(labels, joined({x.size(0)}, sizes_between(x, 2, x.rank())), "the labels");
  if (!is_integer(labels.type()))
    graph.fail("the labels must be integers, but are {}", name(labels.type()));

  labels = cast(labels, DType::Int64);
  const Value is_ignored =
      ignored ? equal(labels, constant(graph, Scalar::from_int(DType::Int64, *ignored)))
              : constant(graph, Scalar::from_int(DType::Bool, 0));
  const Value classes =
      checked_indices(where(is_ignored, like(labels, 0), labels), x.size(1), false);

  std::vector<std::variant<Value, int>> indices = {0, classes};
  for (int axis = 1; axis < labels.rank(); ++axis) indices.emplace_back(axis);
  Value weight = broadcast_to(like(x, 1), labels.shape());
  if (weights) {
    require_shape(*weights, {x.size(1)}, "the weights");
    weight = take_unchecked(cast(*weights, x.type()), classes, 0);
  }
  const Value losses =
      where(is_ignored, like(x, 0), -gather(x, std::move(indices), labels.shape()) * weight);
  if (reduction == LossReduction::None) return losses;

  const Axes all = axis_range(0, labels.rank());
  const Value total = sum(losses, all, false);
  if (reduction == LossReduction::Sum) return total;
  return total / sum(where(is_ignored, like(x, 0), weight), all, false);
}

}  // namespace tilefold::graph
