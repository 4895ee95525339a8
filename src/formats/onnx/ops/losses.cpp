#include "graph/composites/losses.h"

#include "formats/onnx/ops/table.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "graph/composites/statistics.h"

namespace tilefold::onnx {
namespace {

Value loss_of(Value log_probabilities, Call& call) {
  using enum graph::LossReduction;
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const Value loss =
      negative_log_likelihood(log_probabilities, call.input(1), call.optional_input(2),
                              call.optional<std::int64_t>("ignore_index"),
                              reduction == "mean"  ? Mean
                              : reduction == "sum" ? Sum
                                                   : None);
  return cast(loss, call.input(0).type());
}

Value import_negative_log_likelihood(Call& call) { return loss_of(call.input(0), call); }

std::vector<Value> import_softmax_cross_entropy(Call& call) {
  const Value scores = call.input(0);
  require_rank_at_least(scores, 2, "the scores");
  const Value log_probabilities = log_softmax(widen_float(scores), {1});
  return {loss_of(log_probabilities, call), cast(log_probabilities, scores.type())};
}

}  // namespace

Family loss_ops() {
  return {"Losses",
          {
              {"NegativeLogLikelihoodLoss", 12, import_negative_log_likelihood},
              {"SoftmaxCrossEntropyLoss", 12, import_softmax_cross_entropy},
          }};
}

}  // namespace tilefold::onnx
