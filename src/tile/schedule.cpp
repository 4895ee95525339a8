#include "tile/schedule.h"

#include <algorithm>
#include <unordered_map>

#include "fuse/likeness.h"
#include "fuse/split.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"
#include "tile/bypass.h"
#include "tile/description.h"
#include "tile/gpu/kernels.h"
#include "tile/keys.h"
#include "tile/nests.h"
#include "tile/prefetch.h"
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

Shape block_strides(const Access& access, std::span<const int> axes) {
  return mapped(axes,
                [&](int axis) { return coefficient(offset(access), Symbol::axis(axis)).value(); });
}

/// The bytes that are one point's own. What all points share is left out.
Size bytes_per_point(const fuse::Kernel& kernel, const std::vector<structured::Buffer>& buffers) {
  std::vector<BufferId> seen;
  Size bytes;
  for (const fuse::Stage& stage : kernel.stages) {
    if (stage.is_streamed() == kernel.chunks.empty()) continue;
    for (const Access* access : fuse::accesses(stage.nest)) {
      const AxisSet axes = fuse::axes_of(*access);
      if (!kernel.outer.empty() && !axes[stage.outer[kernel.outer.size() - 1]]) continue;
      if (contains(seen, access->buffer)) continue;
      seen.push_back(access->buffer);
      bytes = bytes + fuse::volume(stage.nest, axes & ~fuse::set_of(stage.outer)) *
                          size_of(buffers[access->buffer].type);
    }
  }
  return bytes;
}

runtime::Pass selection_pass(const fuse::Stage& stage, const fuse::Selection& selection) {
  const Nest& nest = stage.nest;
  const NodeId load = fuse::nodes_of<structured::Load>(nest).front();
  const Access& elements = fuse::load_at(nest, load).access;
  const Size piece = fuse::volume(nest, fuse::reduced_axes(nest));
  runtime::Pass pass{
      .buffers = {elements.buffer, nest.stores[0].access.buffer, nest.stores[1].access.buffer},
      .sizes = {selection.k, selection.length, piece},
      .elements = piece,
      .cycles_per_element = 0.25,
      .selection = runtime::Selection{nest.body[load].type, selection.largest}};
  const std::vector<int> grid = fuse::members(fuse::kept_axes(nest));
  for (const int axis : grid) {
    const bool is_chunk = stage.chunk_axes[axis];
    pass.grid.push_back(
        {.extent = nest.axes[axis].extent, .least = is_chunk ? runtime::GridAxis::kNeverCut : 1});
    pass.sizes.insert(pass.sizes.end(), {block_strides(elements, {&axis, 1}).front(),
                                         block_strides(nest.stores[0].access, {&axis, 1}).front(),
                                         is_chunk ? piece : 0});
  }
  pass.outer = mapped(stage.outer, [&](int axis) { return position(grid, axis); });
  pass.is_streamed = stage.is_streamed();
  return pass;
}

double estimated_work(const fuse::Kernel& kernel) {
  double points = 0;
  for (const fuse::Stage& stage : kernel.stages)
    points += fuse::estimated_volume(stage.nest, fuse::all_axes(stage.nest));
  return points;
}

/// Whether no sizes satisfy both.
bool exclude_each_other(const Shape& guard, const Shape& other) {
  return std::ranges::any_of(guard, [&](const Size& a) {
    return std::ranges::any_of(other, [&](const Size& b) { return is_at_most(a + b, -1); });
  });
}

std::vector<runtime::View> plan_views(const std::vector<structured::View>& views) {
  return mapped(views, [](const auto& view) { return runtime::View{view.buffer, view.shape}; });
}

runtime::Kernel with_buffers(runtime::Kernel kernel,
                             const std::unordered_map<BufferId, BufferId>& renamed) {
  for (runtime::Stage& stage : kernel.stages) {
    for (runtime::Variant& variant : stage) {
      for (runtime::Pass& pass : variant.passes) {
        for (BufferId& id : pass.buffers) id = renamed.at(id);
      }
    }
  }
  if (kernel.streamed)
    kernel.streamed = std::make_shared<runtime::Kernel>(with_buffers(*kernel.streamed, renamed));
  return kernel;
}

/// What planning a kernel has added to the plan, so that a like kernel can take a copy.
struct Precedent {
  int step = 0;                   ///< in the notes
  std::vector<BufferId> buffers;  ///< the kernel's own
  BufferId first_added = 0, end_of_added = 0;
  int first_packing = 0, end_of_packing = 0;  ///< in the set-up
};

/// What a program shares with its bodies.
struct Shared {
  const Target& target;
  Schedule& schedule;
  const Poll& poll;
  std::unordered_map<std::string, int> by_text;  ///< into the schedule's functions
};

/// Fills the plan and the notes of a program or of one body.
class Scheduler {
 public:
  Scheduler(const fuse::Kernels& kernels, runtime::Plan& plan, Notes& notes, Shared& shared)
      : kernels_(kernels),
        plan_(plan),
        notes_(notes),
        shared_(shared),
        target_(shared.target),
        schedule_(shared.schedule) {
    for (const fuse::Step& step : kernels.steps) {
      if (const auto* kernel = std::get_if<fuse::Kernel>(&step))
        most_work_ = std::max(most_work_, estimated_work(*kernel));
    }
  }

  void run() && {
    plan_.facts = kernels_.facts;
    plan_.is_for_device = target_.is_gpu();
    plan_.block_bytes = target_.core_cache_bytes / 4;
    plan_.inputs = kernels_.inputs;
    for (int output = 0; output < length(kernels_.outputs); ++output) {
      plan_.outputs.push_back({kernels_.outputs[output], kernels_.signature.outputs[output].shape});
    }
    for (const auto& [output, port] : kernels_.signature.deposited)
      plan_.deposited.push_back(output);
    for (BufferId id = 0; id < length(kernels_.buffers); ++id) {
      add_buffer(plan_buffer(kernels_.buffers[id], kernels_.is_constant[id]));
    }
    for (const fuse::Step& step : kernels_.steps) {
      notes_.descriptions.emplace_back();
      notes_.variants.push_back(1);
      match(
          step, [&](const fuse::Kernel& kernel) { add_kernel(kernel); },
          [&](const structured::Call& call) { add_call(call); },
          [&](const structured::Control& control) { add_control(control); });
      notes_.places.push_back(length(is_setup(kernels_, step) ? plan_.setup : plan_.steps) - 1);
      if (shared_.poll) shared_.poll();
    }
    for (const fuse::Kernels& body : kernels_.bodies)
      Scheduler(body, plan_.bodies.emplace_back(), notes_.bodies.emplace_back(), shared_).run();
  }

 private:
  void add_call(const structured::Call& call) {
    runtime::Call planned{call.routine, plan_views(call.inputs), plan_views(call.outputs),
                          kernels_.origins[call.origin]};
    if (target_.is_gpu()) {
      plan_.steps.push_back(gpu::plan_call(call, std::move(planned), gpu_surroundings()));
      return;
    }
    plan_.steps.emplace_back(std::move(planned));
    notes_.descriptions.back().push_back("routine " + to_string(call.routine));
  }

  gpu::Surroundings gpu_surroundings() {
    const auto add_code = [this](Function function) {
      const int id = add_function(std::move(function));
      schedule_.leaders.resize(schedule_.functions.size(), id);
      return id;
    };
    return {kernels_,
            target_,
            [this](runtime::Buffer buffer) { return add_buffer(std::move(buffer)); },
            add_code,
            notes_.descriptions.back(),
            notes_.variants.back()};
  }

  void add_control(const structured::Control& control) {
    if (control.scope.dim >= 0) {
      notes_.descriptions.back().push_back(fmt::format(
          "{}{}", name(control.flow), to_string(control.scope, kernels_.facts.dim_names())));
    }
    plan_.steps.emplace_back(runtime::Control{control.flow, control.bodies,
                                              plan_views(control.inputs),
                                              plan_views(control.outputs), control.scope});
  }

  std::vector<runtime::Step>& list_for(const fuse::Kernel& kernel) {
    return is_setup(kernels_, kernel) ? plan_.setup : plan_.steps;
  }

  /// A model's layers are mostly alike, and are planned once.
  void add_kernel(const fuse::Kernel& kernel) {
    Precedent own{.step = length(notes_.places),
                  .first_added = length(plan_.buffers),
                  .first_packing = length(plan_.setup)};
    fuse::Likeness likeness = fuse::likeness(kernel, kernels_, own.buffers);
    const auto found = precedents_.find(likeness);
    has_read_contents_ = false;
    runtime::Kernel planned = found == precedents_.end()
                                  ? plan_forms(kernel)
                                  : follow(found->second, kernel, own.buffers);
    own.end_of_added = length(plan_.buffers);
    own.end_of_packing = length(plan_.setup);
    if (found == precedents_.end() && !has_read_contents_)
      precedents_.emplace(std::move(likeness), std::move(own));
    for (const fuse::Stage& stage : kernel.stages) {
      for (const structured::Store& store : stage.nest.stores) {
        const BufferId buffer = store.access.buffer;
        is_constant_[buffer] = plan_.buffers[buffer].home == Home::Derived;
      }
    }
    list_for(kernel).emplace_back(std::move(planned));
  }

  runtime::Kernel follow(const Precedent& precedent, const fuse::Kernel& kernel,
                         const std::vector<BufferId>& buffers) {
    std::unordered_map<BufferId, BufferId> renamed;
    for (int k = 0; k < length(buffers); ++k) {
      const runtime::Buffer& twin = plan_.buffers[precedent.buffers[k]];
      plan_.buffers[buffers[k]].home = twin.home;
      plan_.buffers[buffers[k]].block_strides = twin.block_strides;
      renamed[precedent.buffers[k]] = buffers[k];
    }
    for (BufferId id = precedent.first_added; id < precedent.end_of_added; ++id)
      renamed[id] = add_buffer(plan_.buffers[id]);
    const auto copy = [&](const runtime::Step& step) {
      return with_buffers(std::get<runtime::Kernel>(step), renamed);
    };
    for (int at = precedent.first_packing; at < precedent.end_of_packing; ++at)
      plan_.setup.emplace_back(copy(plan_.setup[at]));
    notes_.descriptions.back() = notes_.descriptions[precedent.step];
    notes_.variants.back() = notes_.variants[precedent.step];
    return copy(list_for(kernel)[notes_.places[precedent.step]]);
  }

  runtime::Kernel plan_forms(const fuse::Kernel& kernel) {
    notes_.variants.back() = 0;
    runtime::Kernel planned = plan_kernel(kernel);
    if (kernel.streamed) {
      notes_.descriptions.back().push_back("or, where " +
                                           describe_guard(kernel.streamed->guard, kernels_) + ":");
      planned.streamed = std::make_shared<const runtime::Kernel>(plan_kernel(*kernel.streamed));
    }
    return planned;
  }

  runtime::Kernel plan_kernel(const fuse::Kernel& kernel) {
    leaders_.clear();
    runtime::Kernel planned{.outer = kernel.outer,
                            .chunks = kernel.chunks,
                            .bytes_per_point = bytes_per_point(kernel, kernels_.buffers),
                            .guard = kernel.guard};
    for (const fuse::Stage& stage : kernel.stages) {
      for (const structured::Store& store : stage.nest.stores) {
        if (!is_scratch(kernel, store.access.buffer)) continue;
        const bool is_of_chunks = contains(kernel.chunk_scratch, store.access.buffer);
        runtime::Buffer& buffer = plan_.buffers[store.access.buffer];
        buffer.home = is_of_chunks ? Home::Chunks : Home::Scratch;
        buffer.block_strides = block_strides(store.access, stage.outer);
        if (!is_of_chunks) buffer.block_strides.resize(kernel.outer.size());
      }
    }
    if (target_.is_gpu()) return gpu::plan_kernel(kernel, std::move(planned), gpu_surroundings());
    for (int stage = 0; stage < length(kernel.stages); ++stage)
      planned.stages.push_back(plan_stage(kernel, stage));
    notes_.variants.back() += length(leaders_);
    return planned;
  }

  Effort effort_for(const fuse::Kernel& kernel) const {
    constexpr double kLeastShare = 1.0 / 256;
    if (kernel.stages.size() > 1) return Effort::Shared;
    return estimated_work(kernel) < kLeastShare * most_work_ ? Effort::Least : Effort::Full;
  }

  runtime::Stage plan_stage(const fuse::Kernel& kernel, int index) {
    const fuse::Stage& stage = kernel.stages[index];
    if (stage.selection) {
      notes_.descriptions.back().push_back(describe_work(stage, kernels_));
      return {{.passes = {selection_pass(stage, *stage.selection)}}};
    }
    // What is known of the sizes wherever this form runs.
    Shape known = kernel.guard;
    if (kernel.streamed && kernel.streamed->guard.size() == 1)
      known.push_back(-1 - kernel.streamed->guard.front());
    std::vector<Choice> choices = choose_variants(stage, effort_for(kernel), is_constant_, target_);
    std::erase_if(choices,
                  [&](const Choice& choice) { return exclude_each_other(choice.guard, known); });
    notes_.descriptions.back().push_back(describe(stage, choices, kernels_));
    return mapped(choices, [&](const Choice& choice) {
      runtime::Variant variant{choice.guard, passes(kernel, index, choice)};
      const int leader =
          leaders_.try_emplace(choice.guard, variant.passes.front().function).first->second;
      schedule_.leaders.resize(schedule_.functions.size(), leader);
      return variant;
    });
  }

  std::vector<runtime::Pass> passes(const fuse::Kernel& kernel, int index, const Choice& choice) {
    const fuse::Stage& stage = kernel.stages[index];
    const auto is_cached = [&](BufferId buffer) {
      const auto has_read_it = [&](const fuse::Stage& earlier) {
        return earlier.is_streamed() == stage.is_streamed() && !stage.outer.empty() &&
               !fuse::loads_of(earlier.nest, buffer).empty();
      };
      return is_scratch(kernel, buffer) ||
             (!choice.is_split &&
              std::ranges::any_of(std::span(kernel.stages).first(index), has_read_it));
    };
    Placement placement = choice.placement;
    placement.lookaheads = lookaheads_for_others(kernels_, kernel, stage, placement, target_);
    placement.bypasses = bypassing_stores(kernels_, kernel, stage, placement, target_);
    const auto pass = [&](const Loops& loops) {
      std::ranges::move(own_lookaheads(loops.nest, placement, target_, is_cached),
                        std::back_inserter(placement.lookaheads));
      return add_pass(build(loops, placement), stage);
    };
    if (!choice.is_split) {
      return {
          pass({with_packed_keys(stage.nest, choice.key_bytes), stage.chunk_axes, stage.limits})};
    }

    const fuse::SplitReduction split = fuse::split_reduction(
        stage.nest, placement.chunk_elements, [&](DType type, const Loops& chunks) {
          Access access =
              in_block(state_access(chunks, placement.lane_axis), stage, kernel, kernels_);
          access.buffer = add_buffer({.home = Home::Scratch,
                                      .type = type,
                                      .count = element_count(access),
                                      .block_strides = block_strides(access, stage.outer)});
          return access;
        });
    for (Lookahead& lookahead : placement.lookaheads)
      lookahead.offset = fuse::with_axes(lookahead.offset, split.axes);
    runtime::Pass chunks = pass(split.chunks);
    // The merge's placement must not depend on the variant, for all variants to round alike.
    PlacementRules rules;
    if (placement.kind != Placement::Kind::Along) rules.no_lanes = fuse::reduced_axes(split.merge);
    return {
        std::move(chunks),
        add_pass(build({split.merge}, place(split.merge, is_constant_, target_, rules)), stage)};
  }

  Code build(const Loops& loops, const Placement& placement) {
    const Surroundings surroundings{
        target_, is_constant_,
        [&](runtime::Buffer buffer) { return add_buffer(std::move(buffer)); },
        [&](Code code) {
          const runtime::Variant only{.passes = {add_pass(std::move(code), {})}};
          plan_.setup.emplace_back(runtime::Kernel{.stages = {{only}}});
        },
        [&](BufferId id) {
          has_read_contents_ = true;
          const runtime::Buffer& buffer = plan_.buffers[id];
          return buffer.home == Home::Constant ? &buffer.constant : nullptr;
        }};
    if (placement.kind == Placement::Kind::Outer)
      return build_outer(loops, placement, surroundings);
    if (placement.is_in_pieces()) return build_in_pieces(loops, placement, surroundings);
    if (placement.kind == Placement::Kind::Along) return build_along(loops, placement);
    return placement.is_banded ? build_in_bands(loops, placement, surroundings)
                               : build_across(loops, placement);
  }

  BufferId add_buffer(runtime::Buffer buffer) {
    is_constant_.push_back(buffer.home == Home::Constant);
    return append(plan_.buffers, std::move(buffer));
  }

  int add_function(Function function) {
    const auto [entry, is_new] =
        shared_.by_text.try_emplace(to_string(function), length(schedule_.functions));
    if (is_new) {
      verify(function);
      schedule_.functions.push_back(std::move(function));
    }
    return entry->second;
  }

  runtime::Pass add_pass(Code code, const fuse::Stage& stage) {
    code.pass.function = add_function(std::move(code.function));
    code.pass.outer = mapped(stage.outer, [&](int axis) { return position(code.grid, axis); });
    code.pass.is_streamed = stage.is_streamed();
    return std::move(code.pass);
  }

  const fuse::Kernels& kernels_;
  runtime::Plan& plan_;
  Notes& notes_;
  Shared& shared_;
  const Target& target_;
  Schedule& schedule_;
  double most_work_ = 0;            ///< of any kernel
  std::vector<bool> is_constant_;   ///< and filled by the steps so far, so that it can be packed
  std::map<Shape, int> leaders_;    ///< by guard, for the form of a kernel that is being planned
  bool has_read_contents_ = false;  ///< of a constant, for the kernel that is being planned
  std::unordered_map<fuse::Likeness, Precedent, fuse::Likeness::Hash> precedents_;
};

}  // namespace

Schedule schedule(const fuse::Kernels& kernels, const Target& target, const Poll& poll) {
  Schedule result;
  Shared shared{target, result, poll};
  Scheduler(kernels, result.plan, result.notes, shared).run();
  return result;
}

}  // namespace tilefold::tile
