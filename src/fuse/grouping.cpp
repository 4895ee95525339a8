#include "fuse/grouping.h"

#include <algorithm>
#include <set>

#include "fuse/costs.h"
#include "fuse/joining.h"
#include "fuse/selection.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::fuse {
namespace {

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
    for (const BufferId buffer : buffers_written(step)) {
      std::set<int>& own = readers_[buffer];
      readers.insert(own.begin(), own.end());
      // The writers of its other parts have nothing new to tell the later readers.
      if (!own.empty()) own.erase(own.begin(), std::prev(own.end()));
    }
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

  /// Weights may also come with each call, as a large matrix of a fixed size.
  bool has_fixed_weights(const Nest& nest) const {
    const std::vector<AxisSet> varies = dependence(nest);
    const auto is_passed = [&](NodeId load) {
      const structured::Buffer& buffer = kernels_.buffers[load_at(nest, load).access.buffer];
      const auto is_wide = [&](const AxisSet& axes) {
        return estimated_volume(nest, varies[load] & axes) >= kLeastWeightsWidth;
      };
      return buffer.role == structured::Buffer::Role::Input && buffer.count.constant() &&
             is_wide(kept_axes(nest)) && is_wide(reduced_axes(nest));
    };
    return !weight_loads(nest, varies, kernels_.is_constant).empty() ||
           std::ranges::any_of(sweep_loads(nest, varies), is_passed);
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

  /// Makes `step` the kernel with `producer` as its first stage, or gives the reason not to.
  const char* try_join(const Kernel& consumer, Nest producer, Step& step) const {
    if (const char* reason = obstacle(consumer, producer)) return reason;
    Kernel kernel = consumer;
    std::vector<int> shared = line_up(kernel, producer);
    if (contains(shared, -1)) {
      if (kernel.stages.size() > 1) return "it lacks an outer axis that the kernel's stages share";
      if (largest_buffer(producer) * kSideComputationRatio <
          largest_buffer(kernel.stages[0].nest)) {
        return "it is a side computation on a small operand";
      }
    }
    if (std::ranges::count(shared, -1) == length(shared) && kept_axes(producer).any())
      return "they share no outer axis";
    prepend(kernel, std::move(producer), std::move(shared));
    step = std::move(kernel);
    return nullptr;
  }

  /// A top-k as a kernel that a producer could join, if it can be one.
  std::optional<Kernel> selection_kernel(const Step& step) const {
    const auto* call = std::get_if<structured::Call>(&step);
    if (!call || !is_fusible_selection(*call)) return std::nullopt;
    Stage stage = as_stage(*call, kernels_.buffers);
    return kernel_of(std::move(stage.nest), std::move(stage.selection));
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
    if (first >= 0) {
      Step& step = kernels_.steps[first];
      const std::optional<Kernel> selection = selection_kernel(step);
      const Kernel* consumer = selection ? &*selection : std::get_if<Kernel>(&step);
      if (consumer && is_constant == is_setup(kernels_, *consumer)) {
        const char* reason = try_join(*consumer, nest, step);
        if (!reason) return first;
        note(first, nest.origins, reason);
      }
    }
    return append(kernels_.steps, kernel_of(std::move(nest)));
  }

  Kernels& kernels_;
  std::vector<int> writer_count_;
  std::vector<std::set<int>> readers_;  ///< into `kernels_.steps`, so the greatest runs first
};

}  // namespace

void group_into_kernels(std::vector<structured::Step> steps, Kernels& kernels, const Poll& poll) {
  Grouper grouper(steps, kernels);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    grouper.add(std::move(*step));
    poll();
  }
  std::ranges::reverse(kernels.steps);
}

}  // namespace tilefold::fuse
