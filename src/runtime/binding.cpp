#include "runtime/binding.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "runtime/arena.h"
#include "shape/integers.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/overloaded.h"

namespace tilefold::runtime {
namespace {

using Home = Buffer::Home;
using Passes = std::span<const Pass* const>;

/// Offsets for the buffers of one home that some passes use, each live from its first pass to its
/// last.
struct LocalLayout {
  std::map<BufferId, std::int64_t> offsets;
  std::int64_t bytes = 0;
};

bool has_selection(Passes passes) {
  return std::ranges::any_of(passes, [](const Pass* pass) { return pass->selection.has_value(); });
}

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

class Binder {
 public:
  Binder(const Plan& plan, std::span<const std::int64_t> dims, int threads)
      : plan_(plan),
        dims_(dims.begin(), dims.end()),
        threads_(threads),
        addresses_(plan.buffers.size()) {
    int base = Address::kFirstInput;
    for (const BufferId input : plan.inputs) addresses_[input].base = base++;
    for (const View& output : plan.outputs) addresses_[output.buffer].base = base++;
    for (BufferId id = 0; id < length(plan.buffers); ++id) {
      addresses_[id].offset = reinterpret_cast<std::intptr_t>(plan.buffers[id].constant.data());
    }
  }

  Binding run(std::span<const Step> steps) && {
    const auto used = mapped(steps, buffers_of);
    std::vector<int> last_use(plan_.buffers.size());
    for (int step = 0; step < length(steps); ++step) {
      for (const BufferId id : used[step]) last_use[id] = step;
    }
    for (int step = 0; step < length(steps); ++step) {
      for (const BufferId id : used[step]) {
        if (plan_.buffers[id].home != Home::Arena || addresses_[id].base == Address::kArena)
          continue;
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

 private:
  /// The size in terms of the plan's own symbols, which are all that a later trip has.
  Size without_block_sizes(const Size& size) const {
    return substitute(size, [&](Symbol symbol) {
      return symbol.id < plan_.dim_count() ? Size(symbol) : Size(dims_[symbol.id]);
    });
  }

  /// Each size that shapes the binding must be read through this.
  std::int64_t value(const Size& size) const {
    const std::int64_t result = evaluate(size, dims_);
    if (plan_.facts.is_local(size)) premises_.emplace(without_block_sizes(size), result);
    return result;
  }

  std::vector<std::int64_t> value(const Shape& shape) const {
    return mapped(shape, [&](const Size& size) { return value(size); });
  }

  std::int64_t bytes(BufferId id) const {
    return checked_mul(value(plan_.buffers[id].count), size_of(plan_.buffers[id].type));
  }

  std::vector<Extent> grid(const Pass& pass) const {
    return mapped(pass.grid, [&](const GridAxis& axis) {
      return Extent{value(axis.extent), axis.granule, axis.least};
    });
  }

  double cycles(const Pass& pass) const {
    double total = pass.cycles_per_element *
                   static_cast<double>(std::max<std::int64_t>(1, value(pass.elements)));
    for (const GridAxis& axis : pass.grid) total *= static_cast<double>(value(axis.extent));
    return total;
  }

  void set_block_sizes(std::initializer_list<std::span<const std::int64_t>> lists) {
    dims_.resize(plan_.dim_count());
    for (const auto sizes : lists) dims_.insert(dims_.end(), sizes.begin(), sizes.end());
  }

  std::vector<BoundView> bound(const std::vector<View>& views) const {
    return mapped(views, [&](const View& view) {
      return BoundView{addresses_[view.buffer], plan_.buffers[view.buffer].type, value(view.shape)};
    });
  }

  void add(const Call& call) {
    binding_.work.emplace_back(BoundCall{&call, bound(call.inputs), bound(call.outputs)});
  }

  /// What is wrong with a body at these sizes is an error only once it runs.
  Binding bind_body(int id) const {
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

  void add(const Control& control) {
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
      work.bases = borrow(base_count(work) * std::int64_t{sizeof(std::intptr_t)});
      work.arena = borrow(std::max(work.bodies[0].arena_bytes, work.bodies[1].arena_bytes));
      work.condition = borrow(1);
      work.spares = spares;
      binding_.work.emplace_back(std::move(work));
    }
    for (const Reservation& reservation : taken) release(reservation);
  }

  bool holds(const Shape& guard) const {
    return std::ranges::all_of(guard, [&](const Size& size) { return value(size) >= 0; });
  }

  std::vector<const Pass*> chosen_passes(const Kernel& kernel) const {
    const auto applies = [&](const Variant& variant) { return holds(variant.guard); };
    std::vector<const Pass*> passes;
    for (const Stage& stage : kernel.stages) {
      for (const Pass& pass : std::ranges::find_if(stage, applies)->passes) {
        const auto is_empty = [&](const GridAxis& axis) { return value(axis.extent) <= 0; };
        if (std::ranges::none_of(pass.grid, is_empty)) passes.push_back(&pass);
      }
    }
    return passes;
  }

  double cycles(Passes passes) const {
    double total = 0;
    for (const Pass* pass : passes) total += cycles(*pass);
    return total;
  }

  /// The first of the axes that the passes share. One with little to do has no say in their cuts.
  std::vector<Extent> shared_grid(Passes passes, std::span<const std::int64_t> extents) const {
    constexpr double kLeastShare = 0.1;
    const double least_cycles = kLeastShare * cycles(passes);
    std::vector<Extent> shared = mapped(extents, [](std::int64_t size) { return Extent{size}; });
    for (const Pass* pass : passes) {
      const bool has_say = cycles(*pass) >= least_cycles;
      for (int axis = 0; axis < length(shared); ++axis) {
        const GridAxis& own = pass->grid[pass->outer[axis]];
        // One that covers the axis is enough, and those of many tile shapes could overflow.
        if ((has_say || own.needs_granule) && shared[axis].granule < extents[axis])
          shared[axis].granule = std::lcm(shared[axis].granule, own.granule);
        if (has_say) shared[axis].least = std::max(shared[axis].least, own.least);
      }
    }
    return shared;
  }

  void add(const Kernel& kernel) {
    if (kernel.streamed && holds(kernel.streamed->guard)) return add(*kernel.streamed);
    const std::vector<const Pass*> passes = chosen_passes(kernel);
    if (passes.size() > 1) {
      if (std::optional<Launch> launch = whole_blocks(kernel, passes))
        return add_block_by_block(passes, std::move(*launch));
    }
    add_in_phases(kernel, passes);
  }

  /// The passes of one stage share only its states, which may take many times the cache, as they
  /// are touched little.
  std::int64_t bytes_to_divide(const Kernel& kernel, Passes passes) {
    constexpr int kStatesDiscount = 32;
    if (kernel.stages.size() > 1) return value(kernel.bytes_per_point * product(kernel.outer));
    set_block_sizes({value(kernel.outer)});
    return lay_out(passes, Home::Scratch).bytes / kStatesDiscount;
  }

  /// Blocks of the outer axes, if there are enough to go round.
  std::optional<Launch> whole_blocks(const Kernel& kernel, Passes passes) {
    Launch launch{.extents = value(kernel.outer),
                  .threads = threads_for(cycles(passes), threads_),
                  .chunks = value(kernel.chunks)};
    const std::vector<Extent> outer = shared_grid(passes, launch.extents);
    const std::int64_t touched = bytes_to_divide(kernel, passes);
    // Top-k takes a row's chunks in order, so phases would have to store the rows.
    const auto divide = has_selection(passes) ? parallel_blocks : efficient_blocks;
    launch.blocks = divide(outer, cycles(passes), launch.threads, touched / plan_.block_bytes);
    if (!is_balanced(launch.blocks, launch.threads)) return std::nullopt;
    launch.chunk_blocks =
        blocks_within(launch.chunks,
                      plan_.block_bytes / std::max<std::int64_t>(1, touched / launch.blocks.count));
    return launch;
  }

  /// Each thread takes whole blocks through all passes, with scratch of its own.
  void add_block_by_block(Passes passes, Launch launch) {
    set_block_sizes({launch.blocks.sizes, launch.blocks.sizes, launch.chunk_blocks.sizes});
    add_launch(passes, std::move(launch), {Home::Scratch, Home::Chunks});
  }

  /// Each thread has a copy of the buffers of `homes`, which holds one block.
  void add_launch(Passes passes, Launch launch, std::initializer_list<Home> homes) {
    std::vector<Reservation> taken = {reserve(passes, Home::Workspace, launch.threads)};
    for (const Home home : homes) {
      taken.push_back(reserve(passes, home, launch.threads));
      for (const auto& [id, offset] : taken.back().layout.offsets) {
        const Buffer& buffer = plan_.buffers[id];
        addresses_[id].block_strides = mapped(buffer.block_strides, [&](const Size& stride) {
          return value(stride) * size_of(buffer.type);
        });
      }
    }
    for (const Pass* pass : passes) {
      launch.passes.push_back(bound(*pass, pass->outer));
      launch.passes.back().walks_chunks = pass->is_streamed && !launch.chunks.empty();
    }
    binding_.work.emplace_back(std::move(launch));
    for (const Reservation& reservation : taken) release(reservation);
  }

  /// With too few blocks to go round, there is one, and the threads share each pass of it. The
  /// streamed passes still go block by block, as their chunks make more blocks.
  void add_in_phases(const Kernel& kernel, Passes passes) {
    const std::vector<std::int64_t> outer = value(kernel.outer);
    const std::vector<std::int64_t> chunks = value(kernel.chunks);
    set_block_sizes({outer, outer, chunks});
    const bool can_stream = !has_selection(passes);
    const Reservation scratch = reserve(passes, Home::Scratch, 1);
    const Reservation all_chunks = reserve(can_stream ? Passes() : passes, Home::Chunks, 1);
    for (auto pass = passes.begin(); pass != passes.end();) {
      if (can_stream && (*pass)->is_streamed) {
        const auto end = std::ranges::find(pass, passes.end(), false, &Pass::is_streamed);
        add_stream(kernel, {std::exchange(pass, end), end});
      } else {
        add_phase(*pass++);
      }
    }
    release(all_chunks);
    release(scratch);
  }

  void add_stream(const Kernel& kernel, Passes passes) {
    Shape shared = kernel.outer;
    shared.insert(shared.end(), kernel.chunks.begin(), kernel.chunks.end());
    Launch launch{.extents = value(shared), .threads = threads_for(cycles(passes), threads_)};
    launch.blocks =
        parallel_blocks(shared_grid(passes, launch.extents), cycles(passes), launch.threads,
                        value(kernel.bytes_per_point * product(shared)) / plan_.block_bytes);
    set_block_sizes({value(kernel.outer), launch.blocks.sizes});
    add_launch(passes, std::move(launch), {Home::Chunks});
  }

  void add_phase(const Pass* pass) {
    const std::vector<Extent> axes = grid(*pass);
    const int threads = threads_for(cycles(*pass), threads_);
    const Reservation workspace = reserve({&pass, 1}, Home::Workspace, threads);
    std::vector<int> all(axes.size());
    std::iota(all.begin(), all.end(), 0);
    binding_.work.emplace_back(Launch{{bound(*pass, all)},
                                      mapped(axes, [](const Extent& axis) { return axis.size; }),
                                      parallel_blocks(axes, cycles(*pass), threads),
                                      threads});
    release(workspace);
  }

  LocalLayout lay_out(Passes passes, Home home) const {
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

  struct Reservation {
    LocalLayout layout;
    std::int64_t offset = 0, bytes = 0;
  };

  /// Takes `copies` copies of the passes' buffers of one home from the arena.
  Reservation reserve(Passes passes, Home home, int copies) {
    Reservation taken{lay_out(passes, home)};
    taken.bytes = checked_mul(taken.layout.bytes, copies);
    taken.offset = arena_.take(taken.bytes);
    for (const auto& [id, offset] : taken.layout.offsets) {
      addresses_[id] = {Address::kArena, taken.offset + offset,
                        copies > 1 ? taken.layout.bytes : 0};
    }
    return taken;
  }

  void release(const Reservation& taken) { arena_.give_back(taken.offset, taken.bytes); }

  BoundPass bound(const Pass& pass, std::vector<int> cut_axes) const {
    BoundPass result{.function = pass.function,
                     .buffers = mapped(pass.buffers, [&](BufferId id) { return addresses_[id]; }),
                     .sizes = evaluate(pass.sizes, dims_),
                     .cut_axes = std::move(cut_axes)};
    if (const std::optional<Selection>& selection = pass.selection) {
      result.offer = routines::offer_function(selection->type, selection->largest);
      result.element_bytes = size_of(selection->type);
    }
    for (int k = 0; k < length(pass.sizes); ++k) {
      if (plan_.facts.is_local(pass.sizes[k]))
        result.moving_sizes.emplace_back(k, without_block_sizes(pass.sizes[k]));
    }
    for (const GridAxis& axis : pass.grid)
      result.ranges.insert(result.ranges.end(), {0, value(axis.extent)});
    return result;
  }

  const Plan& plan_;
  std::vector<std::int64_t> dims_;  ///< and then the current kernel's block sizes
  int threads_;
  std::vector<Address> addresses_;
  ArenaLayout arena_;
  Binding binding_;
  mutable std::map<Size, std::int64_t> premises_;
};

}  // namespace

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
  return buffers;
}

}  // namespace tilefold::runtime
