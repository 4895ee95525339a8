#include "deploy/dispatch.h"

#include "support/error.h"

namespace tilefold {

std::optional<int> try_rung(const Signature& signature, runtime::Runner& runner, Dispatch& call) {
  const runtime::Plan& plan = runner.plan();
  call.signature = &signature;
  call.runner = &runner;
  call.dims = bind_dims(signature, call.inputs, plan.dim_count());
  plan.facts.choose(call.dims);
  const Check* failure = plan.facts.first_failure(call.dims);
  if (failure == nullptr) return std::nullopt;
  if (failure->confidence == Confidence::Certain)
    throw Error(plan.facts.explain(*failure, call.dims));
  return rung_without(*failure);
}

}  // namespace tilefold
