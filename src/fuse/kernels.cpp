#include "fuse/kernels.h"

#include <algorithm>

#include "fuse/axis_order.h"
#include "fuse/costs.h"
#include "fuse/divisors.h"
#include "fuse/grouping.h"
#include "fuse/inlining.h"
#include "fuse/integer_products.h"
#include "fuse/layout.h"
#include "fuse/operands.h"
#include "fuse/rereads.h"
#include "fuse/rewrite.h"
#include "fuse/streaming.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::fuse {
namespace {

using structured::Buffer;
using structured::Call;
using structured::Control;

bool uses_dims(const Nest& nest) {
  bool found =
      std::ranges::any_of(nest.axes, [](const Axis& axis) { return !axis.extent.constant(); });
  for (const structured::Node& node : nest.body)
    visit_indices(node,
                  [&](const Size& index) { found = found || uses(index, Symbol::Kind::Dim); });
  return found;
}

/// Work on constants alone is done once. Routines always run, as they may have an error to raise.
std::vector<bool> find_constants(const structured::Program& program) {
  std::vector<int> writers(program.buffers.size());
  for (const structured::Step& step : program.steps) {
    for (const BufferId buffer : buffers_written(step)) ++writers[buffer];
  }
  std::vector<bool> is_constant = mapped(
      program.buffers, [](const Buffer& buffer) { return buffer.role == Buffer::Role::Constant; });
  for (const structured::Step& step : program.steps) {
    const Nest* nest = std::get_if<Nest>(&step);
    if (!nest) continue;
    const std::vector<BufferId> results = buffers_written(step);
    const auto is_own = [&](BufferId id) {
      return writers[id] == 1 && program.buffers[id].role == Buffer::Role::Intermediate;
    };
    const bool runs_once =
        std::ranges::all_of(results, is_own) && !uses_dims(*nest) &&
        std::ranges::all_of(buffers_read(step), [&](BufferId id) { return is_constant[id]; });
    for (const BufferId id : results) is_constant[id] = runs_once;
  }
  return is_constant;
}

void refine(Kernel& kernel, Kernels& kernels, Locality locality) {
  move_divisors_out_of_sums(kernel);
  collapse_axes(kernel);
  if (std::optional<Kernel> streamed = streamed_form(kernel, kernels, locality)) {
    shrink_scratch(*streamed, kernels);
    if (streamed->guard.empty()) {
      kernel = std::move(*streamed);
      return;
    }
    kernel.streamed = std::make_shared<const Kernel>(std::move(*streamed));
  }
  shrink_scratch(kernel, kernels);
}

void run(const structured::Step& step, std::vector<bool>& written) {
  for (const BufferId buffer : buffers_read(step))
    ensure(written[buffer], "a buffer is read before it is written");
  for (const BufferId buffer : buffers_written(step)) written[buffer] = true;
}

void verify(const Kernel& kernel, const Kernels& kernels, std::vector<bool>& written) {
  if (kernel.streamed) {
    std::vector<BufferId> results;
    for (const Stage& stage : kernel.streamed->stages) {
      for (const structured::Store& store : stage.nest.stores) {
        if (!written[store.access.buffer]) results.push_back(store.access.buffer);
      }
    }
    verify(*kernel.streamed, kernels, written);
    for (const BufferId buffer : results) written[buffer] = false;
  }
  for (const Stage& stage : kernel.stages) {
    // Top-k writes its results again for each chunk.
    if (!(stage.selection && stage.is_streamed())) verify(stage.nest, kernels.buffers);
    run(stage.nest, written);
    Shape shared = kernel.outer;
    if (stage.is_streamed())
      shared.insert(shared.end(), kernel.chunks.begin(), kernel.chunks.end());
    const auto is_shared = [&](int axis, const Size& extent) {
      return stage.nest.axes[axis] == Axis{extent};
    };
    ensure(std::ranges::equal(stage.outer, shared, is_shared), "a stage lacks an outer axis");
  }
}

std::string to_string(const Kernel& kernel, const Kernels& kernels,
                      const std::vector<std::string>& names) {
  std::string text = fmt::format("{} over {}", kernel.guard.empty() ? "kernel" : "or",
                                 tilefold::to_string(kernel.outer, names));
  if (!kernel.chunks.empty()) text += " in chunks " + tilefold::to_string(kernel.chunks, names);
  for (const Size& condition : kernel.guard)
    text += fmt::format(", if {} >= 0", tilefold::to_string(condition, names));
  text += "\n";
  for (const std::vector<BufferId>* list : {&kernel.scratch, &kernel.chunk_scratch}) {
    for (const BufferId buffer : *list) {
      text += fmt::format("scratch b{}: {} x {}\n", buffer, name(kernels.buffers[buffer].type),
                          tilefold::to_string(kernels.buffers[buffer].count, names));
    }
  }
  for (const Stage& stage : kernel.stages) {
    const auto axes = mapped(stage.outer, [](int axis) { return Size(Symbol::axis(axis)); });
    text += fmt::format("{} at {}: {}", stage.selection ? "top-k" : "stage",
                        tilefold::to_string(axes), to_string(stage.nest, names));
  }
  return text + "\n" + (kernel.streamed ? to_string(*kernel.streamed, kernels, names) : "");
}

}  // namespace

bool is_scratch(const Kernel& kernel, BufferId buffer) {
  return contains(kernel.scratch, buffer) || contains(kernel.chunk_scratch, buffer);
}

bool stands_alone(const Stage& stage) { return stage.selection || is_contraction(stage.nest); }

Kernels fuse(structured::Program program, const Settings& settings) {
  const auto& [locality, dots, poll] = settings;
  for (structured::Step& step : program.steps) {
    if (auto* nest = std::get_if<Nest>(&step)) *nest = normalized(*nest);
    poll();
  }
  separate_work_on_operands(program);
  narrow_integer_products(program, dots);
  std::vector<bool> is_constant = find_constants(program);
  inline_nests(program, is_constant, settings);
  if (locality == Locality::Cache) choose_axis_orders(program, is_constant);

  Kernels kernels{.facts = std::move(program.facts),
                  .signature = std::move(program.signature),
                  .buffers = std::move(program.buffers),
                  .is_constant = std::move(is_constant),
                  .inputs = std::move(program.inputs),
                  .outputs = std::move(program.outputs),
                  .origins = std::move(program.origins)};
  group_into_kernels(std::move(program.steps), kernels, poll);
  join_rereading_kernels(kernels);
  find_scratch(kernels);
  for (Step& step : kernels.steps) {
    auto* kernel = std::get_if<Kernel>(&step);
    if (!kernel) continue;
    refine(*kernel, kernels, locality);
    take_words(*kernel, dots);
    poll();
  }
  for (structured::Program& body : program.bodies)
    kernels.bodies.push_back(fuse(std::move(body), settings));
  return kernels;
}

void verify(const Kernels& kernels) {
  std::vector<bool> written = mapped(kernels.buffers, [](const Buffer& buffer) {
    return buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Constant;
  });
  for (const Step& step : kernels.steps) {
    match(
        step, [&](const Kernel& kernel) { verify(kernel, kernels, written); },
        [&](const auto& other) { run(other, written); });
  }
  for (const Kernels& body : kernels.bodies) verify(body);
}

std::vector<std::string> size_names(const Kernels& kernels) {
  std::vector<std::string> names = kernels.facts.dim_names();
  for (int outer = 0; outer < 2 * kMostAxes; ++outer)
    names.push_back(fmt::format("block{}", outer));
  return names;
}

std::string to_string(const Kernel& kernel, const Kernels& kernels) {
  return to_string(kernel, kernels, size_names(kernels));
}

std::string to_string(const Kernels& kernels) {
  const std::vector<std::string> names = size_names(kernels);
  std::string text;
  for (const Step& step : kernels.steps) {
    text += match(
        step, [&](const Kernel& kernel) { return to_string(kernel, kernels, names); },
        [&](const Call& call) { return to_string(call, names) + "\n"; },
        [&](const Control& control) {
          const auto body = [&](int id) { return to_string(kernels.bodies[id]); };
          return to_string(control, mapped(control.bodies, body), names) + "\n";
        });
  }
  return text;
}

}  // namespace tilefold::fuse
