#include "driver/steps.h"

#include <algorithm>

#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold {

using structured::BufferId;

bool checks_indices(const fuse::Step& step) {
  const auto* call = std::get_if<structured::Call>(&step);
  return call != nullptr && std::holds_alternative<CheckIndices>(call->routine);
}

bool is_listed(const fuse::Kernels& kernels, const fuse::Step& step) {
  const auto* kernel = std::get_if<fuse::Kernel>(&step);
  if (kernel == nullptr) return !checks_indices(step);
  return !is_setup(kernels, step) && !fuse::is_arithmetic_on_sizes(kernel->stages.back().nest);
}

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

}  // namespace tilefold
