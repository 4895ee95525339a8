#include "runtime/binding.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/binder.h"
#include "runtime/guard_pages.h"
#include "shape/integers.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/overloaded.h"

namespace tilefold::runtime {
namespace {

using Home = Buffer::Home;

void add_buffers(const Kernel& kernel, std::vector<BufferId>& buffers) {
  if (kernel.streamed) add_buffers(*kernel.streamed, buffers);
  for (const Stage& stage : kernel.stages) {
    for (const Variant& variant : stage) {
      for (const Pass& pass : variant.passes) {
        for (const BufferId id : pass.buffers) intern(buffers, id);
      }
    }
  }
}

}  // namespace

Binder::Binder(const Plan& plan, std::span<const std::int64_t> dims, int threads)
    : plan_(plan),
      dims_(dims.begin(), dims.end()),
      threads_(threads),
      addresses_(plan.buffers.size()) {
  int base = Address::kFirstInput;
  for (const BufferId input : plan.inputs) addresses_[input].base = base++;
  for (const View& output : plan.outputs) addresses_[output.buffer].base = base++;
  for (BufferId id = 0; id < length(plan.buffers); ++id) {
    const Buffer& buffer = plan.buffers[id];
    addresses_[id].offset =
        runtime::address(buffer.on_device ? buffer.on_device : buffer.constant.data());
  }
}

Binding Binder::run(std::span<const Step> steps) && {
  const auto used = mapped(steps, buffers_of);
  std::vector<int> last_use(plan_.buffers.size());
  for (int step = 0; step < length(steps); ++step) {
    for (const BufferId id : used[step]) last_use[id] = step;
  }
  for (int step = 0; step < length(steps); ++step) {
    for (const BufferId id : used[step]) {
      if (plan_.buffers[id].home != Home::Arena || addresses_[id].base == Address::kArena) continue;
      addresses_[id] = {Address::kArena, arena_.take(bytes(id))};
    }
    std::visit([&](const auto& work) { add(work); }, steps[step]);
    binding_.steps.resize(binding_.work.size(), &steps[step]);
    for (const BufferId id : used[step]) {
      if (plan_.buffers[id].home != Home::Arena || last_use[id] != step) continue;
      arena_.give_back(addresses_[id].offset, bytes(id));
    }
  }
  binding_.arena_bytes = arena_.bytes();
  binding_.threads = threads_;
  binding_.premises = std::move(premises_);
  return std::move(binding_);
}

/// The size in terms of the plan's own symbols, which are all that a later trip has.
Size Binder::without_block_sizes(const Size& size) const {
  return substitute(size, [&](Symbol symbol) {
    return symbol.id < plan_.dim_count() ? Size(symbol) : Size(dims_[symbol.id]);
  });
}

std::int64_t Binder::value(const Size& size) const {
  const std::int64_t result = evaluate(size, dims_);
  if (plan_.facts.is_local(size)) premises_.emplace(without_block_sizes(size), result);
  return result;
}

std::vector<std::int64_t> Binder::value(const Shape& shape) const {
  return mapped(shape, [&](const Size& size) { return value(size); });
}

std::int64_t Binder::bytes(BufferId id) const {
  return checked_mul(value(plan_.buffers[id].count), size_of(plan_.buffers[id].type));
}

void Binder::set_block_sizes(std::initializer_list<std::span<const std::int64_t>> lists) {
  dims_.resize(plan_.dim_count());
  for (const auto sizes : lists) dims_.insert(dims_.end(), sizes.begin(), sizes.end());
}

std::vector<BoundView> Binder::bound(const std::vector<View>& views) const {
  return mapped(views, [&](const View& view) {
    return BoundView{addresses_[view.buffer], plan_.buffers[view.buffer].type, value(view.shape)};
  });
}

void Binder::add(const Call& call) {
  BoundCall work{&call, bound(call.inputs), bound(call.outputs)};
  if (call.stand_in) {
    add(*call.stand_in);
    work.fault = addresses_[call.fault];
  }
  add_work(std::move(work));
}

/// What is wrong with a body at these sizes is an error only once it runs.
Binding Binder::bind_body(int id) const {
  const Plan& body = plan_.bodies[id];
  const auto dims = std::span(dims_).first(plan_.dim_count());
  for (const Check& check : body.facts.checks()) value(Shape{check.left, check.right});
  try {
    if (const Check* failure = body.facts.first_failure(dims))
      throw Error(body.facts.explain(*failure, dims));
    Binding binding = bind_steps(body, body.steps, dims, threads_);
    if (std::cmp_greater(binding.arena_bytes, memory_limit())) {
      fail(
          "a branch or a loop needs {} bytes, more than the memory that the process may have, {} "
          "bytes",
          binding.arena_bytes, memory_limit());
    }
    premises_.merge(binding.premises);
    return binding;
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

void Binder::add(const Control& control) {
  std::vector<Reservation> taken;
  const auto borrow = [&](std::int64_t bytes) {
    const std::int64_t offset = arena_.take(bytes);
    taken.push_back({.offset = offset, .bytes = bytes});
    return Address{Address::kArena, offset};
  };
  std::vector<Address> spares;
  if (control.flow == Flow::Loop || control.flow == Flow::For) {
    for (int k = 0; k < length(control.outputs) - length(control.scope.axes); ++k)
      spares.push_back(borrow(bytes(control.outputs[k].buffer)));
  }
  if (control.scope.dim >= 0) {
    binding_.work.emplace_back(BoundScope{&control, &plan_.bodies[control.bodies[0]],
                                          bound(control.inputs), bound(control.outputs), spares});
  } else {
    BoundControl work{control.flow, mapped(control.bodies, [&](int id) { return bind_body(id); }),
                      bound(control.inputs), bound(control.outputs)};
    work.arena = borrow(std::max(work.bodies[0].arena_bytes, work.bodies[1].arena_bytes));
    work.condition = borrow(1);
    work.spares = spares;
    binding_.work.emplace_back(std::move(work));
  }
  for (const Reservation& reservation : taken) release(reservation);
}

bool Binder::holds(const Shape& guard) const {
  return std::ranges::all_of(guard, [&](const Size& size) { return value(size) >= 0; });
}

std::vector<const Pass*> Binder::chosen_passes(const Kernel& kernel) const {
  const auto applies = [&](const Variant& variant) { return holds(variant.guard); };
  const auto is_empty = [&](const GridAxis& axis) { return value(axis.extent) <= 0; };
  std::vector<const Pass*> passes;
  for (int stage = 0; stage < length(kernel.stages);) {
    const Variant& variant = *std::ranges::find_if(kernel.stages[stage], applies);
    for (const Pass& pass : variant.passes) {
      if (plan_.is_for_device ? value(pass.blocks) > 0 : std::ranges::none_of(pass.grid, is_empty))
        passes.push_back(&pass);
    }
    stage += variant.stages;
  }
  return passes;
}

void Binder::add(const Kernel& kernel) {
  if (kernel.streamed && holds(kernel.streamed->guard)) return add(*kernel.streamed);
  (plan_.is_for_device ? add_device_launches : add_core_launches)(*this, kernel);
}

LocalLayout Binder::lay_out(Passes passes, Home home) const {
  std::map<BufferId, const Pass*> last_use;
  for (const Pass* pass : passes) {
    for (const BufferId id : pass->buffers) {
      if (plan_.buffers[id].home == home) last_use[id] = pass;
    }
  }
  ArenaLayout arena;
  LocalLayout layout;
  for (const Pass* pass : passes) {
    for (const BufferId id : pass->buffers) {
      if (last_use.contains(id) && !layout.offsets.contains(id))
        layout.offsets[id] = arena.take(bytes(id));
    }
    // Each block of chunks runs the streamed passes again, and may need what an earlier pass
    // left.
    if (home == Home::Scratch && pass->is_streamed) continue;
    for (const auto& [id, last] : last_use) {
      if (last == pass) arena.give_back(layout.offsets[id], bytes(id));
    }
  }
  layout.bytes = arena.bytes();
  return layout;
}

Reservation Binder::reserve(Passes passes, Home home, int copies) {
  Reservation taken{lay_out(passes, home)};
  taken.bytes = checked_mul(taken.layout.bytes, copies);
  taken.offset = arena_.take(taken.bytes);
  for (const auto& [id, offset] : taken.layout.offsets) {
    addresses_[id] = {Address::kArena, taken.offset + offset, copies > 1 ? taken.layout.bytes : 0};
  }
  return taken;
}

BoundPass Binder::bound(const Pass& pass) const {
  BoundPass result{.function = pass.function,
                   .buffers = mapped(pass.buffers, [&](BufferId id) { return addresses_[id]; }),
                   .sizes = evaluate(pass.sizes, dims_)};
  if (has_guard_pages())
    result.buffer_bytes = mapped(pass.buffers, [&](BufferId id) { return bytes(id); });
  for (int k = 0; k < length(pass.sizes); ++k) {
    if (plan_.facts.is_local(pass.sizes[k]))
      result.moving_sizes.emplace_back(k, without_block_sizes(pass.sizes[k]));
  }
  return result;
}

Binding bind_steps(const Plan& plan, std::span<const Step> steps,
                   std::span<const std::int64_t> dims, int threads) {
  return Binder(plan, dims, threads).run(steps);
}

std::vector<BufferId> buffers_of(const Step& step) {
  std::vector<BufferId> buffers;
  match(
      step, [&](const Kernel& kernel) { add_buffers(kernel, buffers); },
      [&](const auto& other) {
        for (const View& view : other.inputs) intern(buffers, view.buffer);
        for (const View& view : other.outputs) intern(buffers, view.buffer);
      });
  if (const auto* call = std::get_if<Call>(&step); call && call->stand_in) {
    intern(buffers, call->fault);
    add_buffers(*call->stand_in, buffers);
  }
  return buffers;
}

std::vector<bool> used_by(const std::vector<Step>& steps, const Plan& plan) {
  std::vector<bool> is_used(plan.buffers.size());
  for (const Step& step : steps) {
    for (const BufferId id : buffers_of(step)) is_used[id] = true;
  }
  return is_used;
}

}  // namespace tilefold::runtime
