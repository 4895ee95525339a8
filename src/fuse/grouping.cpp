#include "fuse/grouping.h"

#include <algorithm>
#include <set>

#include "fuse/costs.h"
#include "fuse/rewrite.h"
#include "fuse/selection.h"
#include "fuse/shared_axes.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::fuse {
namespace {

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
    const auto reading = walks(*loaded, stage->nest, kept_axes(stage->nest));
    const auto writing = walks(*stored, producer, kept_axes(producer));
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

Kernel kernel_of(Nest nest, std::optional<Selection> selection = std::nullopt) {
  std::vector<int> outer = members(kept_axes(nest));
  Kernel kernel{.outer = mapped(outer, [&](int axis) { return nest.axes[axis].extent; })};
  kernel.stages.push_back({{std::move(nest)}, std::move(outer), std::move(selection)});
  return kernel;
}

class Grouper {
 public:
  Grouper(const std::vector<structured::Step>& steps, Kernels& kernels)
      : kernels_(kernels), writer_count_(kernels.buffers.size()), readers_(kernels.buffers.size()) {
    for (const structured::Step& step : steps) {
      for (const BufferId buffer : buffers_written(step)) ++writer_count_[buffer];
    }
  }

  /// Steps come last first, and `kernels_.steps` grows in that order too.
  void add(structured::Step step) {
    std::set<int> readers;
    for (const BufferId buffer : buffers_written(step))
      readers.insert(readers_[buffer].begin(), readers_[buffer].end());
    const std::vector<BufferId> inputs = buffers_read(step);
    int home = -1;
    if (Nest* nest = std::get_if<Nest>(&step)) {
      home = add_nest(std::move(*nest), readers);
    } else if (auto* control = std::get_if<structured::Control>(&step)) {
      for (const int reader : readers) note(reader, {control->origin}, "it is a branch or a loop");
      home = append(kernels_.steps, std::move(*control));
    } else {
      auto& call = std::get<structured::Call>(step);
      if (!std::holds_alternative<CheckIndices>(call.routine)) {
        for (const int reader : readers) note(reader, {call.origin}, "it has no fixed loop nest");
      }
      home = append(kernels_.steps, std::move(call));
    }
    for (const BufferId buffer : inputs) readers_[buffer].insert(home);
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
    kernel.stages.insert(kernel.stages.begin(), Stage{{std::move(producer)}, std::move(shared)});
    return nullptr;
  }

  /// The step as a kernel that a producer could join, if it can be one.
  std::optional<Kernel> as_kernel(const Step& step) const {
    if (const auto* kernel = std::get_if<Kernel>(&step)) return *kernel;
    const auto* call = std::get_if<structured::Call>(&step);
    std::optional<Stage> stage = call ? as_stage(*call, kernels_.buffers) : std::nullopt;
    if (!stage) return std::nullopt;
    return kernel_of(std::move(stage->nest), std::move(stage->selection));
  }

  void note(int reader, const std::vector<int>& origins, const char* reason) {
    auto* kernel = std::get_if<Kernel>(&kernels_.steps[reader]);
    if (!kernel || origins.empty()) return;
    intern(kernel->reasons,
           fmt::format("{} stays apart: {}", kernels_.origins[std::ranges::max(origins)], reason));
  }

  /// Returns the step that the nest has joined or become.
  int add_nest(Nest nest, const std::set<int>& readers) {
    const bool is_constant = kernels_.is_constant[nest.stores.front().access.buffer];
    const int first = readers.empty() ? -1 : *readers.rbegin();
    for (const int reader : readers) {
      if (reader != first && !is_constant)
        note(reader, nest.origins, "an earlier step needs it too");
    }
    std::optional<Kernel> trial = first < 0 ? std::nullopt : as_kernel(kernels_.steps[first]);
    if (trial && is_constant == is_setup(kernels_, *trial)) {
      const char* reason = try_join(*trial, nest);
      if (!reason) {
        kernels_.steps[first] = std::move(*trial);
        return first;
      }
      note(first, nest.origins, reason);
    }
    return append(kernels_.steps, kernel_of(std::move(nest)));
  }

  Kernels& kernels_;
  std::vector<int> writer_count_;
  std::vector<std::set<int>> readers_;  ///< into `kernels_.steps`, so the greatest runs first
};

}  // namespace

void group_into_kernels(std::vector<structured::Step> steps, Kernels& kernels) {
  Grouper grouper(steps, kernels);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) grouper.add(std::move(*step));
  std::ranges::reverse(kernels.steps);
}

}  // namespace tilefold::fuse
