#include "tile/schedule.h"

#include <fmt/format.h>

#include <unordered_map>

#include "support/containers.h"
#include "support/error.h"
#include "tile/keys.h"
#include "tile/nests.h"
#include "tile/prefetch.h"
#include "tile/split.h"
#include "tile/variants.h"

namespace tilefold::tile {
namespace {

using Home = runtime::Buffer::Home;
using structured::Access;

runtime::Buffer plan_buffer(const structured::Buffer& buffer, bool is_constant) {
  Home home = is_constant ? Home::Derived : Home::Arena;
  if (buffer.role == structured::Buffer::Role::Input) home = Home::Input;
  if (buffer.role == structured::Buffer::Role::Output) home = Home::Output;
  if (buffer.role == structured::Buffer::Role::Constant) home = Home::Constant;
  return {home, buffer.type, buffer.count, buffer.constant};
}

Shape block_strides(const Access& access, const fuse::Stage& stage) {
  return mapped(stage.outer,
                [&](int axis) { return coefficient(offset(access), Symbol::axis(axis)).value(); });
}

/// The bytes that are one point's own. What all points share is left out.
Size bytes_per_point(const fuse::Kernel& kernel, const std::vector<structured::Buffer>& buffers) {
  std::vector<BufferId> seen;
  Size bytes;
  for (const auto& [nest, outer] : kernel.stages) {
    for (const Access* access : fuse::accesses(nest)) {
      AxisSet axes = fuse::axes_of(*access);
      if (outer.empty() || !axes[outer.back()] || contains(seen, access->buffer)) continue;
      seen.push_back(access->buffer);
      for (const int axis : outer) axes.reset(axis);
      bytes = bytes + fuse::volume(nest, axes) * size_of(buffers[access->buffer].type);
    }
  }
  return bytes;
}

class Scheduler {
 public:
  Scheduler(const fuse::Kernels& kernels, const Target& target)
      : kernels_(kernels), target_(target) {}

  Schedule run() && {
    runtime::Plan& plan = schedule_.plan;
    plan.dim_count = length(kernels_.dim_names);
    plan.block_bytes = target_.core_cache_bytes / 4;
    plan.inputs = kernels_.inputs;
    for (int output = 0; output < length(kernels_.outputs); ++output) {
      plan.outputs.push_back({kernels_.outputs[output], kernels_.signature.outputs[output].shape});
    }
    for (BufferId id = 0; id < length(kernels_.buffers); ++id) {
      add_buffer(plan_buffer(kernels_.buffers[id], kernels_.is_constant[id]));
    }
    for (const fuse::Step& step : kernels_.steps) {
      schedule_.descriptions.emplace_back();
      if (const auto* kernel = std::get_if<fuse::Kernel>(&step)) {
        add_kernel(*kernel);
      } else {
        add_call(std::get<structured::Call>(step));
      }
    }
    return std::move(schedule_);
  }

 private:
  void add_call(const structured::Call& call) {
    const auto views = [](const std::vector<structured::View>& list) {
      return mapped(list, [](const structured::View& view) {
        return runtime::View{view.buffer, view.shape};
      });
    };
    schedule_.plan.steps.emplace_back(runtime::Call{
        call.routine, views(call.inputs), views(call.outputs), kernels_.origins[call.origin]});
    schedule_.descriptions.back().push_back("routine " + to_string(call.routine));
  }

  void add_kernel(const fuse::Kernel& kernel) {
    runtime::Plan& plan = schedule_.plan;
    runtime::Kernel planned{kernel.outer, bytes_per_point(kernel, kernels_.buffers)};
    for (const fuse::Stage& stage : kernel.stages) {
      for (const structured::Store& store : stage.nest.stores) {
        if (!contains(kernel.scratch, store.access.buffer)) continue;
        plan.buffers[store.access.buffer].home = Home::Scratch;
        plan.buffers[store.access.buffer].block_strides = block_strides(store.access, stage);
      }
    }
    for (int stage = 0; stage < length(kernel.stages); ++stage)
      planned.stages.push_back(plan_stage(kernel, stage));
    for (const fuse::Stage& stage : kernel.stages) {
      for (const BufferId buffer : buffers_written(stage.nest)) {
        is_constant_[buffer] = plan.buffers[buffer].home == Home::Derived;
      }
    }
    (is_setup(kernels_, kernel) ? plan.setup : plan.steps).emplace_back(std::move(planned));
  }

  runtime::Stage plan_stage(const fuse::Kernel& kernel, int index) {
    const fuse::Stage& stage = kernel.stages[index];
    const std::vector<Choice> choices = choose_variants(stage.nest, is_constant_, target_);
    schedule_.descriptions.back().push_back(describe(stage.nest, choices));
    return mapped(choices, [&](const Choice& choice) {
      Placement placement = choice.placement;
      placement.prefetch = prefetch_distances(kernels_, kernel, index, placement, target_);
      if (choice.is_split) return runtime::Variant{choice.guard, split_passes(stage, placement)};
      return runtime::Variant{choice.guard,
                              {whole_pass(with_packed_keys(stage.nest), placement, stage)}};
    });
  }

  runtime::Pass whole_pass(const Nest& nest, const Placement& placement, const fuse::Stage& stage) {
    return add_pass(build({nest, std::vector<std::optional<Size>>(nest.axes.size())}, placement),
                    stage.outer);
  }

  std::vector<runtime::Pass> split_passes(const fuse::Stage& stage, const Placement& placement) {
    const SplitReduction split = split_reduction(
        stage.nest, placement, [&](DType type, std::vector<structured::Dimension> dims) {
          Access access = in_block({.dims = std::move(dims)}, stage, kernels_);
          access.buffer = add_buffer({.home = Home::Scratch,
                                      .type = type,
                                      .count = element_count(access),
                                      .block_strides = block_strides(access, stage)});
          return access;
        });
    runtime::Pass chunks = add_pass(build(split.chunks, placement), stage.outer);
    // The merge's placement must not depend on the variant, for all variants to round alike.
    PlacementRules rules;
    if (placement.kind != Placement::Kind::Along) rules.no_lanes = fuse::reduced_axes(split.merge);
    return {std::move(chunks),
            whole_pass(split.merge, place(split.merge, is_constant_, target_, rules), stage)};
  }

  Code build(const Loops& loops, const Placement& placement) {
    if (placement.kind == Placement::Kind::Along) return build_along(loops, placement);
    if (placement.kind == Placement::Kind::Across) return build_across(loops, placement);
    return build_outer(loops, placement,
                       {target_, is_constant_,
                        [&](runtime::Buffer buffer) { return add_buffer(std::move(buffer)); },
                        [&](Code code) {
                          const runtime::Variant only{.passes = {add_pass(std::move(code), {})}};
                          schedule_.plan.setup.emplace_back(runtime::Kernel{.stages = {{only}}});
                        }});
  }

  BufferId add_buffer(runtime::Buffer buffer) {
    is_constant_.push_back(buffer.home == Home::Constant);
    return append(schedule_.plan.buffers, std::move(buffer));
  }

  runtime::Pass add_pass(Code code, const std::vector<int>& outer) {
    const auto [entry, is_new] =
        by_text_.try_emplace(to_string(code.function), length(schedule_.functions));
    if (is_new) {
      verify(code.function);
      schedule_.functions.push_back(std::move(code.function));
    }
    code.pass.function = entry->second;
    code.pass.outer = mapped(outer, [&](int axis) { return position(code.grid, axis); });
    return std::move(code.pass);
  }

  std::string describe(const Nest& nest, const std::vector<Choice>& choices) const {
    const auto extents = [&](const AxisSet& axes) {
      return tilefold::to_string(
          mapped(fuse::members(axes), [&](int axis) { return nest.axes[axis].extent; }),
          kernels_.dim_names);
    };
    const auto reducers = mapped(fuse::nodes_of<structured::Reducer>(nest), [&](NodeId id) {
      return to_string(std::get<structured::Reducer>(nest.body[id].op));
    });
    std::string text = extents(fuse::kept_axes(nest));
    if (!reducers.empty())
      text +=
          fmt::format(" {} over {}", fmt::join(reducers, ", "), extents(fuse::reduced_axes(nest)));
    text += ": " + to_string(choices.back().placement) + (choices.back().is_split ? ", split" : "");
    return choices.size() == 1 ? text : fmt::format("{} ({} variants)", text, choices.size());
  }

  const fuse::Kernels& kernels_;
  const Target& target_;
  std::vector<bool> is_constant_;  ///< and filled by the steps so far, so that it can be packed
  Schedule schedule_;
  std::unordered_map<std::string, int> by_text_;
};

}  // namespace

Schedule schedule(const fuse::Kernels& kernels, const Target& target) {
  return Scheduler(kernels, target).run();
}

}  // namespace tilefold::tile
