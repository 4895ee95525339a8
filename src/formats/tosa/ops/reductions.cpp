#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"

namespace tilefold::tosa {
namespace {

using graph::Reducer;
using enum Reducer::Kind;

template <Reducer::Kind kKind>
Value reduction(Call& call) {
  const Value x = call.operand(0);
  return reduce(x, {kKind}, {call.axis(x.rank())}, true);
}

template <Reducer::Kind kKind>
Value logical_reduction(Call& call) {
  require_bools(call.operand(0));
  return reduction<kKind>(call);
}

template <Reducer::Kind kKind>
Value extreme(Call& call) {
  const Value x = call.operand(0);
  return reduce(x, {kKind, call.nan_mode(x)}, {call.axis(x.rank())}, true);
}

template <Reducer::Kind kKind>
Value arg_reduction(Call& call) {
  const Value x = call.operand(0);
  return arg_reduce(x, {kKind, call.nan_mode(x)}, {call.axis(x.rank())}, false, call.result_type());
}

}  // namespace

Family reduction_ops() {
  return {"Reductions",
          {
              {"tosa.argmax", arg_reduction<ArgMax>},
              {"tosa.argmin", arg_reduction<ArgMin>},
              {"tosa.reduce_all", logical_reduction<Min>},
              {"tosa.reduce_any", logical_reduction<Max>},
              {"tosa.reduce_max", extreme<Max>},
              {"tosa.reduce_min", extreme<Min>},
              {"tosa.reduce_prod", reduction<Product>},
              {"tosa.reduce_product", reduction<Product>},
              {"tosa.reduce_sum", reduction<Sum>},
          }};
}

}  // namespace tilefold::tosa
