#include "fuse/kernels.h"

#include <algorithm>

#include "fuse/costs.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::fuse {
namespace {

using structured::Buffer;
using structured::Call;
using structured::Control;

void note_writes(const structured::Step& step, std::vector<bool>& written) {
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
    note_writes(stage.nest, written);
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

/// The names of the program's sizes, and then of the block sizes.
std::vector<std::string> size_names(const Kernels& kernels) {
  std::vector<std::string> names = kernels.facts.dim_names();
  for (int outer = 0; outer < 2 * kMostAxes; ++outer)
    names.push_back(fmt::format("block{}", outer));
  return names;
}

}  // namespace

bool is_scratch(const Kernel& kernel, BufferId buffer) {
  return contains(kernel.scratch, buffer) || contains(kernel.chunk_scratch, buffer);
}

bool stands_alone(const Stage& stage) { return stage.selection || is_contraction(stage.nest); }

void verify(const Kernels& kernels) {
  std::vector<bool> written = mapped(kernels.buffers, [](const Buffer& buffer) {
    return buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Constant;
  });
  for (const Step& step : kernels.steps) {
    match(
        step, [&](const Kernel& kernel) { verify(kernel, kernels, written); },
        [&](const auto& other) { note_writes(other, written); });
  }
  for (const Kernels& body : kernels.bodies) verify(body);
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
