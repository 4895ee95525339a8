#include "fuse/joining.h"

#include "fuse/rewrite.h"
#include "fuse/shared_axes.h"
#include "support/containers.h"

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
  return shared.value_or(std::vector(kernel.outer.size(), -1));
}

void drop_outer_axis(Kernel& kernel, int outer) {
  kernel.outer.erase(kernel.outer.begin() + outer);
  for (Stage& stage : kernel.stages) stage.outer.erase(stage.outer.begin() + outer);
}

}  // namespace

std::vector<int> line_up(Kernel& kernel, Nest& producer) {
  while (split_once(kernel, producer)) {
  }
  return shared_axes(kernel, producer);
}

void prepend(Kernel& kernel, Nest producer, std::vector<int> shared) {
  for (int outer = length(shared) - 1; outer >= 0; --outer) {
    if (shared[outer] < 0) drop_outer_axis(kernel, outer);
  }
  std::erase(shared, -1);
  kernel.stages.insert(kernel.stages.begin(), Stage{{std::move(producer)}, std::move(shared)});
}

}  // namespace tilefold::fuse
