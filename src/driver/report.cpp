#include "driver/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "fuse/analysis.h"
#include "fuse/traffic.h"
#include "support/containers.h"

namespace tilefold {
namespace {

bool is_listed(const fuse::Kernels& kernels, const fuse::Step& step) {
  if (const auto* kernel = std::get_if<fuse::Kernel>(&step)) {
    return !is_setup(kernels, *kernel) && !fuse::is_arithmetic_on_sizes(kernel->stages.back().nest);
  }
  return !std::holds_alternative<CheckIndices>(std::get<structured::Call>(step).routine);
}

/// Sorted, once each.
std::vector<int> origins_of(const fuse::Step& step) {
  if (const auto* call = std::get_if<structured::Call>(&step)) return {call->origin};
  std::vector<int> origins;
  for (const fuse::Stage& stage : std::get<fuse::Kernel>(step).stages) {
    for (const int origin : stage.nest.origins) intern(origins, origin);
  }
  std::ranges::sort(origins);
  return origins;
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

}  // namespace

Report make_report(const fuse::Kernels& kernels, const tile::Schedule& schedule,
                   const KnownDims& dims) {
  Report report;
  for (int index = 0; index < length(kernels.steps); ++index) {
    const fuse::Step& step = kernels.steps[index];
    if (!is_listed(kernels, step)) continue;
    const Size bytes = fuse::bytes_moved(kernels, step);
    const auto* kernel = std::get_if<fuse::Kernel>(&step);
    report.kernels.push_back({
        .nodes = mapped(origins_of(step), [&](int origin) { return kernels.origins[origin]; }),
        .stages = schedule.descriptions[index],
        .bytes_formula = to_string(bytes, kernels.dim_names),
        .bytes_moved = dims ? evaluate(bytes, *dims) : bytes.constant(),
        .reasons = kernel != nullptr ? kernel->reasons : std::vector<std::string>(),
    });
  }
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
    add("moves", {traffic(kernel)});
    add("apart", kernel.reasons);
  }
  return text;
}

}  // namespace tilefold
