// Constants, scalar ops and conversions.

#include "formats/traced/ops/table.h"
#include "support/error.h"

namespace tilefold::traced {
namespace {

ScalarOp scalar_op(std::string_view name) {
  for (int id = 0; !is_conversion(static_cast<ScalarOp>(id)); ++id) {
    if (info(static_cast<ScalarOp>(id)).name == name) return static_cast<ScalarOp>(id);
  }
  throw InternalError(fmt::format("there is no scalar op {}", name));
}

}  // namespace

Family elementwise_ops() {
  return {
      {"constant", [](Call& call) { return constant(call.graph, call.tensor()); }},
      {"elementwise",
       [](Call& call) { return elementwise(scalar_op(call.text("op")), call.operands); }},
      {"cast", [](Call& call) { return cast(call[0], call.type()); }},
      {"narrow", [](Call& call) { return narrow(call[0], call.type()); }},
      {"bitcast", [](Call& call) { return bitcast(call[0], call.type()); }},
  };
}

}  // namespace tilefold::traced
