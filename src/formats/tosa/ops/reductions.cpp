#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"

namespace tilefold::tosa {
namespace {

using graph::Reducer;
using Kind = Reducer::Kind;

template <Kind kKind>
Value reduction(Call& call) {
  const Value x = call.operand(0);
  return reduce(x, {kKind}, {call.axis(x.rank())}, true);
}

template <Kind kKind>
Value logical_reduction(Call& call) {
  require_bools(call.operand(0));
  return reduction<kKind>(call);
}

template <Kind kKind>
Value extreme(Call& call) {
  const Value x = call.operand(0);
  return reduce(x, {kKind, call.nan_mode(x)}, {call.axis(x.rank())}, true);
}

template <Kind kKind>
Value arg_reduction(Call& call) {
  const Value x = call.operand(0);
  return arg_reduce(x, {kKind, call.nan_mode(x)}, {call.axis(x.rank())}, false, call.result_type());
}

}  // namespace

Family reduction_ops() {
  return {"Reductions",
          {
              {"tosa.argmax", arg_reduction<Kind::ArgMax>},
              {"tosa.argmin", arg_reduction<Kind::ArgMin>},
              {"tosa.reduce_all", logical_reduction<Kind::Min>},
              {"tosa.reduce_any", logical_reduction<Kind::Max>},
              {"tosa.reduce_max", extreme<Kind::Max>},
              {"tosa.reduce_min", extreme<Kind::Min>},
              {"tosa.reduce_prod", reduction<Kind::Product>},
              {"tosa.reduce_product", reduction<Kind::Product>},
              {"tosa.reduce_sum", reduction<Kind::Sum>},
          }};
}

}  // namespace tilefold::tosa
