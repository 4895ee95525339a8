// Branches and loops.

#include "formats/tosa/ops/table.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

using graph::Values;

Values import_cond_if(Call& call) {
  const Value condition = call.operand(0);
  const Values operands = call.operands();
  const std::span<const mlir::Region> regions = call.regions(2);
  const auto branch = [&](int k) {
    // Some versions let a branch use the operands by their outer names.
    const bool has_arguments = !regions[k].arguments.empty();
    return call.import_region(k, std::span(operands).subspan(has_arguments ? 1 : operands.size()));
  };
  return if_else(condition, [&] { return branch(0); }, [&] { return branch(1); });
}

Values import_while_loop(Call& call) {
  const Values initial = call.operands();
  const mlir::Region& body = call.regions(2)[1];
  // Producers carry weights and zero points too, and ops need to see that those are constants.
  const auto import_region = [&](int position, Values carried) {
    const int count = std::min({length(carried), length(body.arguments), length(body.results)});
    for (int k = 0; k < count; ++k) {
      if (body.results[k] == body.arguments[k]) carried[k] = initial[k];
    }
    return call.import_region(position, carried);
  };
  const auto condition = [&](const Values& carried) {
    const Values results = import_region(0, carried);
    if (results.size() != 1) {
      call.graph().fail("the condition must yield one value, but yields {}", results.size());
    }
    return results[0];
  };
  return loop(initial, condition, [&](const Values& carried) { return import_region(1, carried); });
}

}  // namespace

Family control_ops() {
  return {"Control flow",
          {
              {"tosa.cond_if", import_cond_if},
              {"tosa.while_loop", import_while_loop},
          }};
}

}  // namespace tilefold::tosa
