#include "runtime/runner.h"

#include <algorithm>

#include "routines/depot.h"
#include "runtime/operands.h"
#include "support/containers.h"

namespace tilefold::runtime {
namespace {

// Calls tend to repeat a few shapes. Any other is bound again, which compiles nothing.
constexpr int kMostBindings = 8;

}  // namespace

/// A constant that only the set-up uses is on the device no longer than `for_setup_only`.
void Runner::upload_constants(Plan& plan, std::vector<Tensor>& for_setup_only) {
  const std::vector<bool> in_calls = used_by(plan.steps, plan),
                          in_setup = used_by(plan.setup, plan);
  for (BufferId id = 0; id < length(plan.buffers); ++id) {
    Buffer& buffer = plan.buffers[id];
    if (buffer.home != Buffer::Home::Constant || !(in_calls[id] || in_setup[id])) continue;
    const Tensor copy = weights_->on_device(buffer.constant);
    buffer.on_device = copy.data();
    (in_calls[id] ? uploaded_ : for_setup_only).push_back(copy);
  }
}

void Runner::fill_derived_buffers(Plan& plan, int threads) {
  std::vector<Tensor> constants;
  if (weights_) upload_constants(plan, constants);
  const std::vector<std::int64_t> no_dims(plan.dim_count());
  derived_.fill(plan, {services_, no_dims, threads, nullptr, Queue{device()}});
  for (Plan& body : plan.bodies) fill_derived_buffers(body, threads);
}

void Runner::set_up(int threads) {
  if (is_set_up_.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(setup_mutex_);
  if (is_set_up_) return;
  fill_derived_buffers(plan_, threads);
  is_set_up_.store(true, std::memory_order_release);
}

std::shared_ptr<const Runner::Prepared> Runner::prepare(std::span<const std::int64_t> dims,
                                                        int threads) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(recent_, [&](const auto& prepared) {
      return prepared->threads == threads && std::ranges::equal(prepared->dims, dims);
    });
    if (found != recent_.end()) {
      std::rotate(recent_.begin(), found, found + 1);
      return recent_.front();
    }
  }
  // The code comes first, so that the compiler's memory is free again before the weights are
  // packed.
  if (!is_set_up_) {
    const std::scoped_lock lock(setup_mutex_);
    link(bind_steps(plan_, plan_.steps, dims, threads), services_.resolve);
  }
  set_up(threads);
  std::vector<Tensor> outputs = mapped(plan_.outputs, [&](const View& output) {
    return Tensor(plan_.buffers[output.buffer].type, evaluate(output.shape, dims), nullptr);
  });
  auto prepared = std::make_shared<const Prepared>(
      Prepared{{dims.begin(), dims.end()},
               threads,
               std::move(outputs),
               link(bind_steps(plan_, plan_.steps, dims, threads), services_.resolve)});
  const std::scoped_lock lock(mutex_);
  recent_.insert(recent_.begin(), prepared);
  if (length(recent_) > kMostBindings) recent_.pop_back();
  return prepared;
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                                int threads, std::span<const Tensor* const> out,
                                const Observer* observer) {
  const std::shared_ptr<const Prepared> prepared = prepare(dims, threads);
  Operands operands(device(), inputs, prepared->outputs, out);
  ArenaPool::Lease arena(arenas_, operands.queue());
  operands.bases()[Address::kArena] = arena.resize(prepared->binding.arena_bytes);
  Depot depot;
  execute(prepared->binding, operands.bases(),
          {services_, dims, threads, observer, operands.queue(), &depot});
  return std::move(operands).results(plan_.deposited, depot);
}

}  // namespace tilefold::runtime
