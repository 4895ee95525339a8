#include "runtime/execute.h"

#include "runtime/control.h"
#include "runtime/guard_pages.h"
#include "runtime/run_on_cores.h"
#include "runtime/scopes.h"
#include "support/clock.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::runtime {
namespace {

void run_on_device(const DeviceLaunch& launch, Bases bases, const Context& context) {
  const auto buffers =
      mapped(launch.pass.buffers, [&](const Address& address) { return locate(address, bases); });
  context.queue.device->launch({launch.pass.code, launch.blocks, launch.shared_bytes, buffers,
                                sizes_at(launch.pass, context.dims)},
                               context.queue.stream);
}

void run_call(const BoundCall& bound, Bases bases, const Context& context) {
  const Queue& queue = context.queue;
  if (bound.fault && queue.read<std::uint8_t>(locate(*bound.fault, bases)) == 0) return;
  const auto in_place = [&](const BoundView& view) {
    return Tensor(view.type, view.shape, pointer(locate(view.address, bases)));
  };
  const auto inputs =
      mapped(bound.inputs, [&](const BoundView& view) { return queue.on_host(in_place(view)); });
  const auto outputs = mapped(bound.outputs, [&](const BoundView& view) {
    return queue.device ? Tensor(view.type, view.shape) : in_place(view);
  });
  try {
    run(bound.call->routine, inputs, outputs, context.threads, context.depot);
  } catch (const Error& error) {
    fail("{}: {}", bound.call->origin, error.what());
  }
  for (int k = 0; queue.device && k < length(outputs); ++k)
    queue.upload(locate(bound.outputs[k].address, bases), outputs[k]);
}

void collect_generated_passes(Binding& binding, std::vector<BoundPass*>& passes) {
  for (auto& work : binding.work) {
    if (auto* launch = std::get_if<Launch>(&work)) {
      for (BoundPass& pass : launch->passes) {
        if (!pass.offer) passes.push_back(&pass);
      }
    } else if (auto* on_device = std::get_if<DeviceLaunch>(&work)) {
      passes.push_back(&on_device->pass);
    } else if (auto* control = std::get_if<BoundControl>(&work)) {
      for (Binding& body : control->bodies) collect_generated_passes(body, passes);
    }
  }
}

}  // namespace

std::vector<std::int64_t> sizes_at(const BoundPass& pass, Dims dims) {
  std::vector<std::int64_t> sizes = pass.sizes;
  for (const auto& [k, size] : pass.moving_sizes) sizes[k] = evaluate(size, dims);
  return sizes;
}

Binding link(Binding binding, const Resolver& resolve) {
  std::vector<BoundPass*> passes;
  collect_generated_passes(binding, passes);
  const std::vector<void*> code =
      resolve(mapped(passes, [](const BoundPass* pass) { return pass->function; }));
  for (int i = 0; i < length(passes); ++i) passes[i]->code = code[i];
  return binding;
}

void execute(const Binding& binding, Bases bases, const Context& context) {
  if (!binding.error.empty()) throw Error(binding.error);
  const auto perform = [&](const auto& work) {
    match(
        work,
        [&](const Launch& launch) {
          if (!has_guard_pages()) return run_on_cores(launch, bases, context.dims);
          behind_guard_pages(launch, bases, [&](const Launch& guarded) {
            run_on_cores(guarded, bases, context.dims);
          });
        },
        [&](const DeviceLaunch& launch) { run_on_device(launch, bases, context); },
        [&](const BoundCall& call) { run_call(call, bases, context); },
        [&](const BoundControl& control) { run_control(control, bases, context); },
        [&](const BoundScope& scope) { run_scope(scope, bases, context); });
  };
  if (context.observer == nullptr) {
    for (const auto& work : binding.work) perform(work);
    return;
  }
  context.queue.wait();
  for (int next = 0; next < length(binding.work);) {
    const Step* step = binding.steps[next];
    const double seconds = seconds_for([&] {
      while (next < length(binding.work) && binding.steps[next] == step)
        perform(binding.work[next++]);
      context.queue.wait();
    });
    (*context.observer)(*step, context.dims, seconds);
  }
}

}  // namespace tilefold::runtime
