#include "fuse/rereads.h"

#include <algorithm>
#include <utility>

#include "fuse/costs.h"
#include "fuse/joining.h"
#include "fuse/shared_axes.h"
#include "fuse/stream_roles.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

/// The load by which the nest reads each element of the buffer once.
const Access* reading_of(const Nest& nest, BufferId buffer) {
  for (const NodeId load : loads_of(nest, buffer)) {
    if (is_bijective(nest, load, all_axes(nest))) return &load_at(nest, load).access;
  }
  return nullptr;
}

/// Whether a block of the outer axes, or else a chunk of the last stage's sweep, is the same part
/// of the buffer to all stages that read it.
bool rereads_in_cache(const Kernel& kernel, BufferId buffer) {
  const int last = length(kernel.stages) - 1;
  if (kernel.outer.empty() && reduced_axes(kernel.stages[last].nest).none()) return false;
  const std::vector<StreamRole> roles =
      kernel.outer.empty() ? stream_roles(kernel, last) : std::vector<StreamRole>();
  std::vector<std::vector<Walk>> seen;
  for (int at = 0; at <= last; ++at) {
    const Stage& stage = kernel.stages[at];
    const Access* access = reading_of(stage.nest, buffer);
    if (!access) continue;
    if (!roles.empty() && roles[at].kind != StreamRole::Kind::Producer &&
        roles[at].kind != StreamRole::Kind::Reduction) {
      return false;
    }
    const auto walks = walks_of(*access, stage.nest, roles.empty() ? stage.outer : roles[at].axes);
    if (!walks) return false;
    intern(seen, *walks);
  }
  return seen.size() == 1;
}

class Joiner {
 public:
  explicit Joiner(Kernels& kernels) : kernels_(kernels), writer_count_(kernels.buffers.size()) {
    for (const Step& step : kernels.steps) {
      const auto* kernel = std::get_if<Kernel>(&step);
      if (!kernel) continue;
      for (const Stage& stage : kernel->stages) {
        for (const BufferId buffer : buffers_written(stage.nest)) ++writer_count_[buffer];
      }
    }
  }

  void run() {
    for (Step& step : std::exchange(kernels_.steps, {})) {
      kernels_.steps.push_back(std::move(step));
      const auto* kernel = std::get_if<Kernel>(&kernels_.steps.back());
      if (!kernel || kernel->stages.size() > 1) continue;
      for (const BufferId buffer : buffers_read(kernel->stages.front().nest)) {
        if (try_join(buffer)) break;
      }
    }
  }

 private:
  /// Whether it is no more than one pass over the buffer, or is small beside that.
  bool is_light(const Stage& stage, BufferId buffer) const {
    const auto is_whole = [&](BufferId result) { return writer_count_[result] == 1; };
    if (stage.selection || !std::ranges::all_of(buffers_written(stage.nest), is_whole))
      return false;
    return reading_of(stage.nest, buffer) ||
           estimated_volume(stage.nest, all_axes(stage.nest)) * kSideComputationRatio <
               estimate(kernels_.buffers[buffer].count);
  }

  /// Gives false if `joined` cannot take the kernel's stages.
  bool absorb(Kernel& joined, const Kernel& earlier, BufferId buffer) const {
    if (is_setup(kernels_, earlier) || length(joined.stages) + length(earlier.stages) > kMostStages)
      return false;
    for (auto stage = earlier.stages.rbegin(); stage != earlier.stages.rend(); ++stage) {
      if (!is_light(*stage, buffer)) return false;
      Nest nest = stage->nest;
      std::vector<int> shared = line_up(joined, nest);
      prepend(joined, std::move(nest), std::move(shared));
    }
    joined.reasons.insert(joined.reasons.begin(), earlier.reasons.begin(), earlier.reasons.end());
    return true;
  }

  /// Joins the last step to those back to the one that summarised the buffer.
  bool try_join(BufferId buffer) {
    std::vector<Step>& steps = kernels_.steps;
    const Stage& last = std::get<Kernel>(steps.back()).stages.front();
    if (kernels_.is_constant[buffer] ||
        estimate(kernels_.buffers[buffer].count) < kLeastLargeCount ||
        !reading_of(last.nest, buffer) || !is_light(last, buffer)) {
      return false;
    }
    Kernel joined = std::get<Kernel>(steps.back());
    const auto summarises = [&](const Stage& stage) {
      return reduced_axes(stage.nest).any() && reading_of(stage.nest, buffer);
    };
    double needed_points = 0;
    for (int at = length(steps) - 2; at >= 0; --at) {
      const auto* earlier = std::get_if<Kernel>(&steps[at]);
      if (!earlier || !absorb(joined, *earlier, buffer)) return false;
      if (earlier->stages.size() > 1)
        needed_points = std::max(needed_points, estimate(product(earlier->outer)));
      if (std::ranges::none_of(earlier->stages, summarises)) continue;
      // Stages that shared their outer axes must keep them.
      if (estimate(product(joined.outer)) < needed_points || !rereads_in_cache(joined, buffer))
        return false;
      drop_outdated_reasons(joined);
      steps.resize(at);
      steps.emplace_back(std::move(joined));
      return true;
    }
    return false;
  }

  void drop_outdated_reasons(Kernel& kernel) const {
    for (const Stage& stage : kernel.stages) {
      for (const int origin : stage.nest.origins) {
        std::erase_if(kernel.reasons, [&](const std::string& reason) {
          return reason.starts_with(kernels_.origins[origin] + " ");
        });
      }
    }
  }

  Kernels& kernels_;
  std::vector<int> writer_count_;
};

}  // namespace

void join_rereading_kernels(Kernels& kernels) { Joiner(kernels).run(); }

}  // namespace tilefold::fuse
