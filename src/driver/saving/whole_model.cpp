#include "driver/saving/whole_model.h"

#include <map>

#include "backend/cpu/backend.h"
#include "deploy/describe.h"
#include "support/containers.h"

namespace tilefold {
namespace {

/// Those that were folded or packed away would only take room.
void drop_unused_constants(runtime::Plan& plan) {
  const std::vector<bool> in_calls = runtime::used_by(plan.steps, plan),
                          in_setup = runtime::used_by(plan.setup, plan);
  for (int id = 0; id < length(plan.buffers); ++id) {
    if (!in_calls[id] && !in_setup[id]) plan.buffers[id].constant = {};
  }
  for (runtime::Plan& body : plan.bodies) drop_unused_constants(body);
}

}  // namespace

WholeModel compile_whole(const CompiledModel& model, const cpu::Machine& machine) {
  Source source{model.source().model, model.source().options, cpu::make_backend(machine)};
  source.trusts_names = true;
  source.options.precompile = false;
  const Dispatcher dispatcher(std::move(source));
  const std::vector<TensorInfo>& inputs = model.interface().inputs;
  if (const auto* pins = std::get_if<Pins>(&dispatcher.usual())) {
    fail(
        "the model takes its structure from {}, and a library cannot compile again: make that a "
        "constant, or declare its shape",
        pinned_names(*pins, inputs));
  }

  const structured::Program& usual = std::get<Compilation>(dispatcher.usual()).program;
  WholeModel whole{{.features = machine.needs,
                    .inputs = describe_inputs(usual.signature, usual.facts),
                    .outputs = describe_outputs(usual.signature, usual.facts)}};
  std::map<std::string, int> by_text;
  const auto place_of = [&](const tile::Function& function) {
    const auto [entry, is_new] = by_text.emplace(to_string(function), length(by_text));
    if (is_new) whole.functions.push_back(function);
    return entry->second;
  };
  const auto rungs = dispatcher.root().reachable();
  for (int index = 0; index < kRungs; ++index) {
    auto& [program, refusal] = whole.image.ladder[index];
    if (const auto* pins = std::get_if<Pins>(rungs[index])) {
      refusal = fmt::format(
          "at these sizes the model takes its structure from {}, and a library cannot compile "
          "again",
          pinned_names(*pins, inputs));
    } else if (const auto* compilation = std::get_if<Compilation>(rungs[index])) {
      program = {compilation->program.signature, compilation->executable.plan(),
                 mapped(compilation->executable.schedule().functions, place_of)};
      drop_unused_constants(program->plan);
    }
  }
  return whole;
}

}  // namespace tilefold
