#include "fuse/grouping.h"

#include <algorithm>

#include "fuse/costs.h"
#include "fuse/rewrite.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::fuse {
namespace {

/// Where an axis walks a buffer, whatever view the access has of it.
struct Walk {
  Size stride, size;
  bool operator==(const Walk&) const = default;
};

/// The walk of each kept axis that has one dimension of the access to itself and is in no other.
std::vector<std::optional<Walk>> walks(const Access& access, const Nest& nest) {
  std::vector<std::optional<Walk>> all(nest.axes.size());
  AxisSet excluded = reduced_axes(nest);
  Size stride = 1;
  for (auto dim = access.dims.rbegin(); dim != access.dims.rend(); ++dim) {
    for (const int axis : members(axes_of(dim->index))) {
      const bool is_walk = !excluded[axis] && plain_axis(*dim, nest.axes);
      all[axis] = is_walk ? std::optional(Walk{stride, dim->size}) : std::nullopt;
      excluded.set(axis);
    }
    stride = stride * dim->size;
  }
  return all;
}

/// A load in a kernel of what a producer stores.
struct Link {
  const Stage* stage;
  const Access* loaded;
  const Access* stored;
};

std::vector<Link> links(const Kernel& kernel, const Nest& producer) {
  std::vector<Link> all;
  for (const Stage& stage : kernel.stages) {
    for (const structured::Store& store : producer.stores) {
      for (const NodeId load : loads_of(stage.nest, store.access.buffer)) {
        all.push_back({&stage, &load_at(stage.nest, load).access, &store.access});
      }
    }
  }
  return all;
}

void split_outer_axis(Kernel& kernel, int outer, const Size& inner) {
  kernel.outer[outer] = floor_div(kernel.outer[outer], inner);
  kernel.outer.insert(kernel.outer.begin() + outer + 1, inner);
  for (Stage& stage : kernel.stages) {
    const int axis = stage.outer[outer];
    stage.nest = split_axis(stage.nest, {axis, inner});
    for (int& other : stage.outer) other += other > axis ? 1 : 0;
    stage.outer.insert(stage.outer.begin() + outer + 1, axis + 1);
  }
}

/// Where a reshape lies between the two, splits one axis of whichever has the coarser view.
bool split_once(Kernel& kernel, Nest& producer) {
  for (const auto& [stage, loaded, stored] : links(kernel, producer)) {
    if (const auto split = align(*stored, producer.axes, *loaded).split) {
      producer = split_axis(producer, *split);
      return true;
    }
    const auto split = align(*loaded, stage->nest.axes, *stored).split;
    if (const int outer = split ? position(stage->outer, split->axis) : -1; outer >= 0) {
      split_outer_axis(kernel, outer, split->inner);
      return true;
    }
  }
  return false;
}

/// For each outer axis of the kernel, the producer's axis that is the same, or -1.
std::vector<int> shared_axes(const Kernel& kernel, const Nest& producer) {
  std::optional<std::vector<int>> shared;
  for (const auto& [stage, loaded, stored] : links(kernel, producer)) {
    const auto reading = walks(*loaded, stage->nest);
    const auto writing = walks(*stored, producer);
    const std::vector<int> here = mapped(stage->outer, [&](int axis) {
      return reading[axis] ? position(writing, reading[axis]) : -1;
    });
    if (!shared) shared = here;
    for (int outer = 0; outer < length(here); ++outer) {
      if ((*shared)[outer] != here[outer]) (*shared)[outer] = -1;
    }
  }
  return shared.value();
}

void drop_outer_axis(Kernel& kernel, int outer) {
  kernel.outer.erase(kernel.outer.begin() + outer);
  for (Stage& stage : kernel.stages) stage.outer.erase(stage.outer.begin() + outer);
}

Kernel kernel_of(Nest nest) {
  std::vector<int> outer = members(kept_axes(nest));
  Kernel kernel{.outer = mapped(outer, [&](int axis) { return nest.axes[axis].extent; })};
  kernel.stages.push_back({std::move(nest), std::move(outer)});
  return kernel;
}

class Grouper {
 public:
  Grouper(const std::vector<structured::Step>& steps, Kernels& kernels)
      : kernels_(kernels),
        writer_count_(kernels.buffers.size()),
        first_reader_(kernels.buffers.size(), -1) {
    for (const structured::Step& step : steps) {
      for (const BufferId buffer : buffers_written(step)) ++writer_count_[buffer];
    }
  }

  /// Steps come last first, and `kernels_.steps` grows in that order too.
  void add(structured::Step step) {
    int home = -1;
    for (const BufferId buffer : buffers_written(step))
      home = std::max(home, first_reader_[buffer]);
    const std::vector<BufferId> inputs = buffers_read(step);

    Nest* nest = std::get_if<Nest>(&step);
    Kernel* kernel = home >= 0 ? std::get_if<Kernel>(&kernels_.steps[home]) : nullptr;
    if (!nest) {
      home = append(kernels_.steps, std::get<structured::Call>(std::move(step)));
    } else if (!kernel || !join(*kernel, *nest)) {
      home = append(kernels_.steps, kernel_of(std::move(*nest)));
    }
    for (const BufferId buffer : inputs)
      first_reader_[buffer] = std::max(first_reader_[buffer], home);
  }

 private:
  double largest_buffer(const Nest& nest) const {
    double largest = 0;
    for (const Access* access : accesses(nest)) {
      if (kernels_.is_constant[access->buffer]) continue;
      largest = std::max(largest, estimate(kernels_.buffers[access->buffer].count));
    }
    return largest;
  }

  bool has_fixed_weights(const Nest& nest) const {
    return std::ranges::any_of(sweep_loads(nest, dependence(nest)), [&](NodeId load) {
      return kernels_.is_constant[load_at(nest, load).access.buffer];
    });
  }

  /// What keeps them apart whatever their axes are, if anything.
  const char* obstacle(const Kernel& kernel, const Nest& producer) const {
    for (const structured::Store& store : producer.stores) {
      if (writer_count_[store.access.buffer] > 1) return "it writes only a part of its result";
    }
    if (length(kernel.stages) >= kMostStages) return "the kernel has as many stages as it may";
    if (!is_contraction(producer)) return nullptr;
    for (const Stage& stage : kernel.stages) {
      if (is_contraction(stage.nest) &&
          (has_fixed_weights(stage.nest) || has_fixed_weights(producer))) {
        return "between two products with fixed weights, the result cannot outgrow the operands";
      }
    }
    return nullptr;
  }

  /// Makes `producer` the kernel's first stage, or gives the reason not to.
  const char* try_join(Kernel& kernel, Nest producer) const {
    if (const char* reason = obstacle(kernel, producer)) return reason;
    while (split_once(kernel, producer)) {
    }
    std::vector<int> shared = shared_axes(kernel, producer);
    if (contains(shared, -1)) {
      if (kernel.stages.size() > 1) return "it lacks an outer axis that the kernel's stages share";
      if (largest_buffer(producer) * kSideComputationRatio <
          largest_buffer(kernel.stages[0].nest)) {
        return "it is a side computation on a small operand";
      }
    }
    for (int outer = length(shared) - 1; outer >= 0; --outer) {
      if (shared[outer] < 0) drop_outer_axis(kernel, outer);
    }
    std::erase(shared, -1);
    if (shared.empty() && kept_axes(producer).any()) return "they share no outer axis";
    kernel.stages.insert(kernel.stages.begin(), {std::move(producer), std::move(shared)});
    return nullptr;
  }

  bool join(Kernel& kernel, const Nest& producer) const {
    const auto is_constant = [&](const Nest& nest) {
      return kernels_.is_constant[nest.stores.front().access.buffer];
    };
    if (is_constant(producer) != is_constant(kernel.stages.front().nest)) return false;
    Kernel trial = kernel;
    const char* reason = try_join(trial, producer);
    if (!reason) {
      kernel = std::move(trial);
    } else if (!producer.origins.empty()) {
      kernel.reasons.push_back(fmt::format(
          "{} stays apart: {}", kernels_.origins[std::ranges::max(producer.origins)], reason));
    }
    return reason == nullptr;
  }

  Kernels& kernels_;
  std::vector<int> writer_count_;
  std::vector<int> first_reader_;  ///< into `kernels_.steps`, so the greatest runs first
};

}  // namespace

void group_into_kernels(std::vector<structured::Step> steps, Kernels& kernels) {
  Grouper grouper(steps, kernels);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) grouper.add(std::move(*step));
  std::ranges::reverse(kernels.steps);
}

}  // namespace tilefold::fuse
