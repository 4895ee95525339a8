#include "fuse/fuse.h"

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

namespace tilefold::fuse {
namespace {

using structured::Buffer;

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

}  // namespace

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

}  // namespace tilefold::fuse
