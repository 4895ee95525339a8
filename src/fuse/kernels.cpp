#include "fuse/kernels.h"

#include <algorithm>

#include "fuse/costs.h"
#include "fuse/grouping.h"
#include "fuse/inlining.h"
#include "fuse/layout.h"
#include "fuse/rewrite.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::fuse {
namespace {

using structured::Buffer;
using structured::Call;

bool uses_dims(const Nest& nest) {
  bool found =
      std::ranges::any_of(nest.axes, [](const Axis& axis) { return !axis.extent.constant(); });
  for (structured::Node node : nest.body) {
    for_each_index(node,
                   [&](const Size& index) { found = found || uses(index, Symbol::Kind::Dim); });
  }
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
    const BufferId result = nest->stores.front().access.buffer;
    is_constant[result] =
        writers[result] == 1 && !uses_dims(*nest) &&
        program.buffers[result].role == Buffer::Role::Intermediate &&
        std::ranges::all_of(buffers_read(step), [&](BufferId id) { return is_constant[id]; });
  }
  return is_constant;
}

}  // namespace

Kernels fuse(structured::Program program) {
  for (structured::Step& step : program.steps) {
    if (auto* nest = std::get_if<Nest>(&step)) *nest = normalized(*nest);
  }
  std::vector<bool> is_constant = find_constants(program);
  inline_nests(program, is_constant);

  Kernels kernels{.dim_names = program.facts.dim_names(),
                  .signature = std::move(program.signature),
                  .buffers = std::move(program.buffers),
                  .is_constant = std::move(is_constant),
                  .inputs = std::move(program.inputs),
                  .outputs = std::move(program.outputs),
                  .origins = std::move(program.origins)};
  group_into_kernels(std::move(program.steps), kernels);
  for (Step& step : kernels.steps) {
    if (auto* kernel = std::get_if<Kernel>(&step)) collapse_axes(*kernel);
  }
  assign_scratch(kernels);
  return kernels;
}

void verify(const Kernels& kernels) {
  std::vector<bool> written = mapped(kernels.buffers, [](const Buffer& buffer) {
    return buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Constant;
  });
  const auto run = [&](const structured::Step& step) {
    for (const BufferId buffer : buffers_read(step))
      ensure(written[buffer], "a buffer is read before it is written");
    for (const BufferId buffer : buffers_written(step)) written[buffer] = true;
  };
  for (const Step& step : kernels.steps) {
    const auto* kernel = std::get_if<Kernel>(&step);
    if (!kernel) {
      run(std::get<Call>(step));
      continue;
    }
    for (const Stage& stage : kernel->stages) {
      verify(stage.nest, kernels.buffers);
      run(stage.nest);
      const auto is_shared = [&](int axis, const Size& extent) {
        return stage.nest.axes[axis] == Axis{extent};
      };
      ensure(std::ranges::equal(stage.outer, kernel->outer, is_shared),
             "a stage lacks an outer axis");
    }
  }
}

std::vector<std::string> size_names(const Kernels& kernels) {
  std::vector<std::string> names = kernels.dim_names;
  for (int outer = 0; outer < kMostAxes; ++outer) names.push_back(fmt::format("block{}", outer));
  return names;
}

std::string to_string(const Kernels& kernels) {
  const std::vector<std::string> names = size_names(kernels);
  std::string text;
  for (const Step& step : kernels.steps) {
    const auto* kernel = std::get_if<Kernel>(&step);
    if (!kernel) {
      text += to_string(std::get<Call>(step), names) + "\n";
      continue;
    }
    text += fmt::format("kernel over {}\n", tilefold::to_string(kernel->outer, names));
    for (const BufferId buffer : kernel->scratch) {
      text += fmt::format("scratch b{}: {} x {}\n", buffer, name(kernels.buffers[buffer].type),
                          tilefold::to_string(kernels.buffers[buffer].count, names));
    }
    for (const auto& [nest, outer] : kernel->stages) {
      const auto axes = mapped(outer, [](int axis) { return Size(Symbol::axis(axis)); });
      text += fmt::format("stage at {}: {}", tilefold::to_string(axes), to_string(nest, names));
    }
    text += "\n";
  }
  return text;
}

}  // namespace tilefold::fuse
