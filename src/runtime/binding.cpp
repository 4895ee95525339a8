#include "runtime/binding.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/arena.h"
#include "shape/integers.h"
#include "support/containers.h"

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
      for (const BufferId id : used[step]) {
        if (plan_.buffers[id].home != Home::Arena || last_use[id] != step) continue;
        arena_.give_back(addresses_[id].offset, bytes(id));
      }
    }
    binding_.arena_bytes = arena_.bytes();
    return std::move(binding_);
  }

 private:
  std::int64_t value(const Size& size) const { return evaluate(size, dims_); }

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

  void set_block_sizes(std::span<const std::int64_t> sizes) {
    dims_.resize(plan_.dim_count);
    dims_.insert(dims_.end(), sizes.begin(), sizes.end());
  }

  void add(const Call& call) {
    const auto bound = [&](const View& view) {
      return BoundView{addresses_[view.buffer], plan_.buffers[view.buffer].type,
                       evaluate(view.shape, dims_)};
    };
    binding_.work.emplace_back(
        BoundCall{&call, mapped(call.inputs, bound), mapped(call.outputs, bound)});
  }

  std::vector<const Pass*> chosen_passes(const Kernel& kernel) const {
    const auto applies = [&](const Variant& variant) {
      return std::ranges::all_of(variant.guard, [&](const Size& size) { return value(size) >= 0; });
    };
    std::vector<const Pass*> passes;
    for (const Stage& stage : kernel.stages) {
      for (const Pass& pass : std::ranges::find_if(stage, applies)->passes) {
        const auto is_empty = [&](const GridAxis& axis) { return value(axis.extent) <= 0; };
        if (std::ranges::none_of(pass.grid, is_empty)) passes.push_back(&pass);
      }
    }
    return passes;
  }

  void add(const Kernel& kernel) {
    const std::vector<const Pass*> passes = chosen_passes(kernel);
    const std::vector<std::int64_t> extents = evaluate(kernel.outer, dims_);
    std::vector<Extent> outer = mapped(extents, [](std::int64_t size) { return Extent{size}; });
    double total = 0;
    for (const Pass* pass : passes) {
      total += cycles(*pass);
      for (int axis = 0; axis < length(outer); ++axis) {
        const GridAxis& own = pass->grid[pass->outer[axis]];
        outer[axis].granule = std::lcm(outer[axis].granule, own.granule);
        outer[axis].least = std::max(outer[axis].least, own.least);
      }
    }
    if (passes.size() > 1) {
      const int threads = threads_for(total, threads_);
      const std::int64_t touched = value(kernel.bytes_per_point * product(kernel.outer));
      Blocks blocks = efficient_blocks(outer, total, threads, touched / plan_.block_bytes);
      if (is_balanced(blocks, threads))
        return add_block_by_block(passes, {{}, extents, std::move(blocks), threads});
    }
    add_in_phases(passes, extents);
  }

  /// Each thread takes whole blocks through all passes, with scratch of its own.
  void add_block_by_block(Passes passes, Launch launch) {
    set_block_sizes(launch.blocks.sizes);
    const Reservation scratch = reserve(passes, Home::Scratch, launch.threads);
    const Reservation workspace = reserve(passes, Home::Workspace, launch.threads);
    for (const auto& [id, offset] : scratch.layout.offsets) {
      const Buffer& buffer = plan_.buffers[id];
      addresses_[id].block_strides = mapped(buffer.block_strides, [&](const Size& stride) {
        return value(stride) * size_of(buffer.type);
      });
    }
    for (const Pass* pass : passes) launch.passes.push_back(bound(*pass, pass->outer));
    binding_.work.emplace_back(std::move(launch));
    release(workspace);
    release(scratch);
  }

  /// With too few blocks to go round, there is one, and the threads share each pass of it.
  void add_in_phases(Passes passes, std::span<const std::int64_t> extents) {
    set_block_sizes(extents);
    const Reservation scratch = reserve(passes, Home::Scratch, 1);
    for (const Pass* pass : passes) {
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
    release(scratch);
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
};

}  // namespace

Binding bind_steps(const Plan& plan, std::span<const Step> steps,
                   std::span<const std::int64_t> dims, int threads) {
  return Binder(plan, dims, threads).run(steps);
}

std::vector<BufferId> buffers_of(const Step& step) {
  std::vector<BufferId> buffers;
  if (const auto* call = std::get_if<Call>(&step)) {
    for (const View& view : call->inputs) intern(buffers, view.buffer);
    for (const View& view : call->outputs) intern(buffers, view.buffer);
    return buffers;
  }
  for (const Stage& stage : std::get<Kernel>(step).stages) {
    for (const Variant& variant : stage) {
      for (const Pass& pass : variant.passes) {
        for (const BufferId id : pass.buffers) intern(buffers, id);
      }
    }
  }
  return buffers;
}

}  // namespace tilefold::runtime
