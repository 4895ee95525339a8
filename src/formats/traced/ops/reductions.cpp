// Reductions, and the products and routines that work along an axis.

#include "formats/traced/ops/table.h"
#include "graph/composites/products.h"
#include "graph/composites/statistics.h"

namespace tilefold::traced {
namespace {

using graph::NanMode;
using graph::Reducer;
using enum Reducer::Kind;

Reducer reducer(const Call& call, const std::map<std::string_view, Reducer::Kind>& kinds) {
  return {call.choice("kind", kinds),
          call.flag("ignore_nan") ? NanMode::Ignore : NanMode::Propagate};
}

Value reduce(Call& call) {
  return graph::reduce(
      call[0], reducer(call, {{"sum", Sum}, {"product", Product}, {"min", Min}, {"max", Max}}),
      call.axes(), call.flag("keepdims"));
}

Value arg_reduce(Call& call) {
  return graph::arg_reduce(call[0], reducer(call, {{"min", ArgMin}, {"max", ArgMax}}), call.axes(),
                           call.flag("keepdims"), call.type());
}

Values top_k(Call& call) {
  const auto [values, indices] =
      graph::top_k(call[0], call.size(1), {call.axis(), call.flag("largest")});
  return {values, indices};
}

Value scan(Call& call) {
  const auto kind =
      call.choice<Scan::Kind>("kind", {{"sum", Scan::Kind::Sum}, {"product", Scan::Kind::Product}});
  return graph::scan(call[0], {kind, call.axis(), call.flag("exclusive"), call.flag("reverse")});
}

}  // namespace

Family reduction_ops() {
  return {
      {"reduce", reduce},
      {"arg_reduce", arg_reduce},
      {"mean", [](Call& call) { return mean(call[0], call.axes(), call.flag("keepdims")); }},
      {"log_sum_exp",
       [](Call& call) { return log_sum_exp(call[0], call.axes(), call.flag("keepdims")); }},
      {"softmax", [](Call& call) { return softmax(call[0], call.axes()); }},
      {"log_softmax", [](Call& call) { return log_softmax(call[0], call.axes()); }},
      {"matmul", [](Call& call) { return matmul(call[0], call[1]); }},
      {"einsum",
       [](Call& call) { return einsum(call.graph, call.text("equation"), call.operands); }},
      {"top_k", top_k},
      {"scan", scan},
  };
}

}  // namespace tilefold::traced
