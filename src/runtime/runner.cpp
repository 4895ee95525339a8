#include "runtime/runner.h"

#include <algorithm>
#include <array>
#include <map>

#include "shape/integers.h"
#include "support/containers.h"
#include "support/memory.h"
#include "support/recycling.h"

namespace tilefold::runtime {
namespace {

// Calls tend to repeat a few shapes. Any other is bound again, which compiles nothing.
constexpr int kMostBindings = 8;

std::intptr_t address(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

Tensor with_new_elements(const Tensor& blank) {
  std::shared_ptr<void> memory = allocate_recycled(blank.bytes());
  void* const data = memory.get();
  return {blank.type(), blank.shape(), data, std::move(memory)};
}

/// Those that calls need share one allocation, so that small ones get huge pages too. What only the
/// set-up uses need not outlive it.
void house_derived_buffers(Plan& plan) {
  const std::vector<std::int64_t> no_dims(plan.dim_count());
  std::vector<bool> is_needed(plan.buffers.size());
  for (const Step& step : plan.steps) {
    for (const BufferId id : buffers_of(step)) is_needed[id] = true;
  }
  ArenaLayout layout;
  std::map<BufferId, std::int64_t> offsets;
  for (const Step& step : plan.setup) {
    for (const BufferId id : buffers_of(step)) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.home != Buffer::Home::Derived || offsets.contains(id)) continue;
      if (is_needed[id]) {
        offsets[id] =
            layout.take(checked_mul(evaluate(buffer.count, no_dims), size_of(buffer.type)));
      } else {
        buffer.home = Buffer::Home::Arena;
      }
    }
  }
  const std::shared_ptr<void> memory = allocate(layout.bytes());
  for (const auto& [id, offset] : offsets) {
    Buffer& buffer = plan.buffers[id];
    buffer.constant = Tensor(buffer.type, {evaluate(buffer.count, no_dims)},
                             static_cast<std::byte*>(memory.get()) + offset, memory);
  }
}

}  // namespace

void Runner::fill_derived_buffers(Plan& plan, int threads) {
  house_derived_buffers(plan);
  const std::vector<std::int64_t> no_dims(plan.dim_count());
  Binding binding = bind_steps(plan, plan.setup, no_dims, threads);
  const std::shared_ptr<void> arena = allocate(binding.arena_bytes);
  execute(link(std::move(binding), services_.resolve),
          std::array{std::intptr_t{0}, address(arena.get())}, {services_, no_dims, threads});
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
  std::vector<Tensor> outputs;
  outputs.reserve(prepared->outputs.size());
  for (int i = 0; i < length(prepared->outputs); ++i) {
    const bool is_given = i < length(out) && out[i] != nullptr;
    outputs.push_back(is_given ? *out[i] : with_new_elements(prepared->outputs[i]));
  }
  ArenaPool::Lease arena(arenas_);

  std::vector<std::intptr_t> bases;
  bases.reserve(Address::kFirstInput + inputs.size() + outputs.size());
  bases.insert(bases.end(), {0, arena.resize(prepared->binding.arena_bytes)});
  for (const Tensor& input : inputs) bases.push_back(address(input.data()));
  for (const Tensor& output : outputs) bases.push_back(address(output.data()));
  execute(prepared->binding, bases, {services_, dims, threads, observer});
  return outputs;
}

}  // namespace tilefold::runtime
