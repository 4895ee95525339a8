#include "driver/report.h"

#include <fmt/format.h>

#include <string>

#include "driver/profile.h"
#include "driver/steps.h"
#include "fuse/traffic.h"
#include "support/containers.h"

namespace tilefold {
namespace {

using structured::BufferId;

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

std::string traffic(const KernelInfo& kernel) {
  if (!kernel.bytes_moved) return kernel.bytes_formula + " bytes";
  if (kernel.bytes_formula == std::to_string(*kernel.bytes_moved))
    return readable(*kernel.bytes_moved);
  return fmt::format("{} = {}", kernel.bytes_formula, readable(*kernel.bytes_moved));
}

/// Each of the units is a thousand of the one before.
std::string in_best_unit(double amount, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; amount >= 999.5 && unit + 1 != units.end(); ++unit) amount /= 1000;
  return fmt::format("{:.3g} {}", amount, *unit);
}

std::string readable_time(double seconds) {
  return in_best_unit(1e9 * seconds, {"ns", "us", "ms", "s"});
}

std::string against_floor(double seconds, double floor) {
  if (floor == 0) return readable_time(seconds);
  return fmt::format("{}, {:.1f} times the floor of {}", readable_time(seconds), seconds / floor,
                     readable_time(floor));
}

std::string heading(const Report& report) {
  const int count = length(report.kernels);
  const std::string text = fmt::format("{} kernel{}", count, count == 1 ? "" : "s");
  if (count == 0 || !report.kernels.front().seconds) return text;
  double seconds = 0, floor = 0;
  for (const KernelInfo& kernel : report.kernels) {
    seconds += kernel.seconds.value_or(0);
    floor += kernel.floor_seconds.value_or(0);
  }
  return fmt::format("{} in {}", text, against_floor(seconds, floor));
}

std::string kernel_range(int first, int last) {
  if (first > last) return "no kernels";
  return first == last ? fmt::format("kernel {}", first)
                       : fmt::format("kernels {} to {}", first, last);
}

void add_kernels(Report& report, const fuse::Kernels& kernels, const tile::Notes& notes,
                 const KnownDims& dims, const Profile* profile);

/// Lists the kernels of the bodies, and says which they are in the report's last entry so far.
void add_bodies(Report& report, const structured::Control& control, const fuse::Kernels& kernels,
                const tile::Notes& notes, const KnownDims& dims, const Profile* profile) {
  const int entry = length(report.kernels) - 1;
  for (int k = 0; k < length(control.bodies); ++k) {
    const fuse::Kernels& body = kernels.bodies[control.bodies[k]];
    // A For is shown at its first trip.
    const bool has_sizes =
        dims && control.flow != Flow::With && body.facts.first_failure(*dims) == nullptr;
    const int first = length(report.kernels);
    add_kernels(report, body, notes.bodies[control.bodies[k]], has_sizes ? dims : std::nullopt,
                profile);
    report.kernels[entry].stages.push_back(fmt::format(
        "{}: {}", body_name(control.flow, k), kernel_range(first, length(report.kernels) - 1)));
  }
}

void add_kernels(Report& report, const fuse::Kernels& kernels, const tile::Notes& notes,
                 const KnownDims& dims, const Profile* profile) {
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
    if (profile != nullptr) {
      report.kernels.back().seconds = profile->steps.at(&step).seconds;
      report.kernels.back().floor_seconds = profile->steps.at(&step).floor_seconds();
    }
    if (const auto* control = std::get_if<structured::Control>(&step))
      add_bodies(report, *control, kernels, notes, dims, profile);
  }
}

}  // namespace

std::string readable(std::int64_t bytes) {
  if (bytes == 1) return "1 byte";
  return in_best_unit(static_cast<double>(bytes), {"bytes", "kB", "MB", "GB", "TB"});
}

Report make_report(const fuse::Kernels& kernels, const tile::Notes& notes, const KnownDims& dims,
                   const Profile* profile) {
  Report report;
  add_kernels(report, kernels, notes, dims, profile);
  return report;
}

std::string to_string(const Report& report) {
  std::string text = heading(report) + "\n";
  const auto add = [&](std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      text += fmt::format("  {:<10}{}\n", label, line);
      label = "";
    }
  };
  for (int index = 0; index < length(report.kernels); ++index) {
    const KernelInfo& kernel = report.kernels[index];
    text += fmt::format("\nkernel {}\n", index);
    add("computes", kernel.nodes);
    add("loops", kernel.stages);
    add("variants", {std::to_string(kernel.variants)});
    add("moves", {traffic(kernel)});
    if (kernel.seconds)
      add("takes", {against_floor(*kernel.seconds, kernel.floor_seconds.value_or(0))});
    add("apart", kernel.reasons);
  }
  if (!report.transfers.empty()) text += "\ntransfers\n";
  for (const std::string& transfer : report.transfers) text += fmt::format("  {}\n", transfer);
  return text;
}

}  // namespace tilefold
