#include "driver/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "fuse/analysis.h"
#include "fuse/traffic.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold {
namespace {

using structured::BufferId;

bool checks_indices(const fuse::Step& step) {
  const auto* call = std::get_if<structured::Call>(&step);
  return call != nullptr && std::holds_alternative<CheckIndices>(call->routine);
}

bool is_listed(const fuse::Kernels& kernels, const fuse::Step& step) {
  const auto* kernel = std::get_if<fuse::Kernel>(&step);
  if (kernel == nullptr) return !checks_indices(step);
  return !is_setup(kernels, *kernel) && !fuse::is_arithmetic_on_sizes(kernel->stages.back().nest);
}

/// What `of_step`, which is `buffers_read` or `buffers_written`, gives for all parts of the step.
std::vector<BufferId> buffers(const fuse::Step& step,
                              std::vector<BufferId> (*of_step)(const structured::Step&)) {
  const auto of_kernel = [&](const fuse::Kernel& kernel) {
    std::vector<BufferId> all;
    for (const fuse::Stage& stage : kernel.stages) {
      for (const BufferId id : of_step(stage.nest)) intern(all, id);
    }
    return all;
  };
  return match(step, of_kernel, [&](const auto& other) { return of_step(other); });
}

/// For each step, the earlier ones whose results it reads.
std::vector<std::vector<int>> find_producers(const fuse::Kernels& kernels) {
  std::vector<std::vector<int>> writers(kernels.buffers.size()), producers(kernels.steps.size());
  for (int step = 0; step < length(kernels.steps); ++step) {
    for (const BufferId id : buffers(kernels.steps[step], structured::buffers_read)) {
      for (const int writer : writers[id]) intern(producers[step], writer);
    }
    for (const BufferId id : buffers(kernels.steps[step], structured::buffers_written)) {
      writers[id].push_back(step);
    }
  }
  return producers;
}

/// Sorted, once each.
std::vector<int> origins_of(const fuse::Step& step) {
  if (const auto* call = std::get_if<structured::Call>(&step)) return {call->origin};
  if (const auto* control = std::get_if<structured::Control>(&step)) return {control->origin};
  std::vector<int> origins;
  for (const fuse::Stage& stage : std::get<fuse::Kernel>(step).stages) {
    for (const int origin : stage.nest.origins) intern(origins, origin);
  }
  std::ranges::sort(origins);
  return origins;
}

/// The fuser's reasons, and those for the boundaries that it has no say in.
std::vector<std::string> reasons_of(const fuse::Kernels& kernels, int step,
                                    const std::vector<std::vector<int>>& producers) {
  const auto* kernel = std::get_if<fuse::Kernel>(&kernels.steps[step]);
  std::vector<std::string> reasons;
  if (kernel != nullptr) reasons = kernel->reasons;
  const auto add = [&](int producer, std::string_view reason) {
    const std::vector<int> origins = origins_of(kernels.steps[producer]);
    if (origins.empty() || !is_listed(kernels, kernels.steps[producer])) return;
    intern(reasons, fmt::format("{} stays apart: {}", kernels.origins[origins.back()], reason));
  };
  for (const int producer : producers[step]) {
    if (checks_indices(kernels.steps[producer])) {
      for (const int source : producers[producer])
        add(source, "it gives indices, which are checked first");
    } else if (std::holds_alternative<structured::Control>(kernels.steps[step])) {
      add(producer, "nothing fuses into a branch or a loop");
    } else if (kernel == nullptr) {
      add(producer, "a routine reads its operands from memory");
    }
  }
  return reasons;
}

std::string readable(std::int64_t bytes) {
  constexpr std::array kUnits{"bytes", "kB", "MB", "GB", "TB"};
  auto amount = static_cast<double>(bytes);
  int unit = 0;
  for (; amount >= 999.5 && unit + 1 < length(kUnits); ++unit) amount /= 1000;
  return fmt::format("{:.3g} {}", amount, kUnits[unit]);
}

std::string traffic(const KernelInfo& kernel) {
  if (!kernel.bytes_moved) return kernel.bytes_formula + " bytes";
  if (kernel.bytes_formula == std::to_string(*kernel.bytes_moved))
    return readable(*kernel.bytes_moved);
  return fmt::format("{} = {}", kernel.bytes_formula, readable(*kernel.bytes_moved));
}

std::string kernel_range(int first, int last) {
  if (first > last) return "no kernels";
  return first == last ? fmt::format("kernel {}", first)
                       : fmt::format("kernels {} to {}", first, last);
}

void add_kernels(Report& report, const fuse::Kernels& kernels, const tile::Notes& notes,
                 const KnownDims& dims);

/// Lists the kernels of the bodies, and says which they are in the report's last entry so far.
void add_bodies(Report& report, const structured::Control& control, const fuse::Kernels& kernels,
                const tile::Notes& notes, const KnownDims& dims) {
  const int entry = length(report.kernels) - 1;
  for (int k = 0; k < length(control.bodies); ++k) {
    const fuse::Kernels& body = kernels.bodies[control.bodies[k]];
    // A For is shown at its first trip.
    const bool has_sizes =
        dims && control.flow != Flow::With && body.facts.first_failure(*dims) == nullptr;
    const int first = length(report.kernels);
    add_kernels(report, body, notes.bodies[control.bodies[k]], has_sizes ? dims : std::nullopt);
    report.kernels[entry].stages.push_back(fmt::format(
        "{}: {}", body_name(control.flow, k), kernel_range(first, length(report.kernels) - 1)));
  }
}

void add_kernels(Report& report, const fuse::Kernels& kernels, const tile::Notes& notes,
                 const KnownDims& dims) {
  const std::vector<std::vector<int>> producers = find_producers(kernels);
  for (int index = 0; index < length(kernels.steps); ++index) {
    const fuse::Step& step = kernels.steps[index];
    if (!is_listed(kernels, step)) continue;
    const Size bytes = fuse::bytes_moved(kernels, step);
    report.kernels.push_back({
        .nodes = mapped(origins_of(step), [&](int origin) { return kernels.origins[origin]; }),
        .stages = notes.descriptions[index],
        .variants = notes.variants[index],
        .bytes_formula = to_string(bytes, kernels.facts.dim_names()),
        .bytes_moved = dims ? evaluate(bytes, *dims) : bytes.constant(),
        .reasons = reasons_of(kernels, index, producers),
    });
    if (const auto* control = std::get_if<structured::Control>(&step))
      add_bodies(report, *control, kernels, notes, dims);
  }
}

}  // namespace

Report make_report(const fuse::Kernels& kernels, const tile::Notes& notes, const KnownDims& dims) {
  Report report;
  add_kernels(report, kernels, notes, dims);
  return report;
}

std::string to_string(const Report& report) {
  const int count = length(report.kernels);
  std::string text = fmt::format("{} kernel{}\n", count, count == 1 ? "" : "s");
  const auto add = [&](std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      text += fmt::format("  {:<10}{}\n", label, line);
      label = "";
    }
  };
  for (int index = 0; index < count; ++index) {
    const KernelInfo& kernel = report.kernels[index];
    text += fmt::format("\nkernel {}\n", index);
    add("computes", kernel.nodes);
    add("loops", kernel.stages);
    add("variants", {std::to_string(kernel.variants)});
    add("moves", {traffic(kernel)});
    add("apart", kernel.reasons);
  }
  return text;
}

}  // namespace tilefold
