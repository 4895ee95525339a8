#include "fuse/shared_axes.h"

#include "support/containers.h"

namespace tilefold::fuse {

std::vector<std::optional<Walk>> walks(const Access& access, const Nest& nest,
                                       const AxisSet& axes) {
  std::vector<std::optional<Walk>> all(nest.axes.size());
  AxisSet excluded = ~axes;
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

std::optional<std::vector<Walk>> walks_of(const Access& access, const Nest& nest,
                                          const std::vector<int>& axes) {
  const std::vector<std::optional<Walk>> all = walks(access, nest, ~AxisSet());
  std::vector<Walk> found;
  for (const int axis : axes) {
    const std::optional<Walk>& walk = all[axis];
    if (!walk) return std::nullopt;
    found.push_back(*walk);
  }
  return found;
}

std::vector<std::vector<int>> axes_shared_with(const Kernel& kernel, int seed) {
  std::vector<std::vector<int>> shared(kernel.stages.size());
  std::map<BufferId, std::vector<Walk>> walked;
  const auto adopt = [&](int at, std::vector<int> axes) {
    const Nest& nest = kernel.stages[at].nest;
    for (const Access* access : accesses(nest)) {
      if (auto found = walks_of(*access, nest, axes)) walked.emplace(access->buffer, *found);
    }
    shared[at] = std::move(axes);
  };
  const auto recognise = [&](int at) {
    const Stage& stage = kernel.stages[at];
    for (const Access* access : accesses(stage.nest)) {
      if (!walked.contains(access->buffer)) continue;
      const auto own = walks(*access, stage.nest, ~set_of(stage.outer));
      auto axes =
          mapped(walked[access->buffer], [&](const Walk& walk) { return position(own, walk); });
      if (contains(axes, -1) || set_of(axes).count() != axes.size()) continue;
      adopt(at, std::move(axes));
      return true;
    }
    return false;
  };
  adopt(seed, members(reduced_axes(kernel.stages[seed].nest)));
  for (bool grew = true; grew;) {
    grew = false;
    for (int at = 0; at < length(shared); ++at)
      grew = (shared[at].empty() && recognise(at)) || grew;
  }
  return shared;
}

}  // namespace tilefold::fuse
