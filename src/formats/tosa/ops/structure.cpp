// Constants, calls, and ops that pass a value on as it is.

#include "formats/tosa/ops/table.h"
#include "formats/tosa/quantized.h"

namespace tilefold::tosa {
namespace {

Value import_constant(Call& call) {
  const auto [type, elements] =
      call.required<mlir::Constant>(call.find("value") ? "value" : "values");
  // The elements of an unsigned quantised type are written as signless.
  const DType storage = with_sign(elements.type(), !is_unsigned_integer(call.result_type()));
  const Value value =
      constant(call.graph(), Tensor(storage, elements.shape(), elements.data(), elements.owner()));
  return broadcast_to(value, {type.shape->begin(), type.shape->end()});
}

Value import_constant_shape(Call& call) {
  const Value entries = import_constant(call);
  // The shape of a scalar may be written with one entry, which means nothing.
  const bool is_padded = call.result().shape == Integers{0} && entries.shape() == Shape{1};
  return is_padded ? slice(entries, 0, 0, 0) : entries;
}

Value import_identity(Call& call) { return call.operand(0); }

std::vector<Value> import_call(Call& call) {
  for (const std::string_view hint : {"arg_attrs", "res_attrs", "no_inline"}) call.find(hint);
  return call.import_callee();
}

}  // namespace

Family structure_ops() {
  return {"Constants and calls",
          {
              {"tosa.const", import_constant},
              {"tosa.const_shape", import_constant_shape},
              {"tosa.identity", import_identity},
              {"arith.constant", import_constant},
              {"func.call", import_call},
              {"tensor.cast", import_identity},
          }};
}

}  // namespace tilefold::tosa
