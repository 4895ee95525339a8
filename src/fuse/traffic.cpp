#include "fuse/traffic.h"

#include <map>

#include "fuse/analysis.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

/// Some elements of a buffer: one for each point of the axes that an access moves along.
struct Region {
  std::vector<structured::Dimension> dims;
  Size points;
  bool operator==(const Region&) const = default;
};

using Regions = std::map<BufferId, std::vector<Region>>;

Size elements_of(const std::vector<Region>& regions, const structured::Buffer& buffer) {
  Size total = 0;
  for (const Region& region : regions) {
    if (is_at_most(buffer.count, region.points)) return buffer.count;
    total = total + region.points;
  }
  return min(total, buffer.count);
}

Size bytes_moved(const Kernels& kernels, const structured::Call& call) {
  Size bytes = 0;
  for (const auto* views : {&call.inputs, &call.outputs}) {
    for (const structured::View& view : *views) {
      bytes = bytes + product(view.shape) * size_of(kernels.buffers[view.buffer].type);
    }
  }
  return bytes;
}

/// The kernels of its bodies do the moving.
Size bytes_moved(const Kernels&, const structured::Control&) { return 0; }

}  // namespace

Size bytes_moved(const Kernels& kernels, const Kernel& kernel) {
  Regions written, read;
  for (const Stage& stage : kernel.stages) {
    const Nest& nest = stage.nest;
    const std::vector<AxisSet> varies = dependence(nest);
    for (const NodeId id : nodes_of<Load>(nest)) {
      const Access& access = load_at(nest, id).access;
      if (!written.contains(access.buffer)) {
        intern(read[access.buffer], {access.dims, volume(nest, varies[id])});
      }
    }
    for (const auto& [access, value] : nest.stores) {
      intern(written[access.buffer], {access.dims, volume(nest, axes_of(access)) *
                                                       (stage.selection ? stage.selection->k : 1)});
    }
  }
  Size bytes = 0;
  for (const Regions* all : {&read, &written}) {
    for (const auto& [id, regions] : *all) {
      if (is_scratch(kernel, id)) continue;
      bytes = bytes + elements_of(regions, kernels.buffers[id]) * size_of(kernels.buffers[id].type);
    }
  }
  return bytes;
}

Size bytes_moved(const Kernels& kernels, const Step& step) {
  return std::visit([&](const auto& work) { return bytes_moved(kernels, work); }, step);
}

}  // namespace tilefold::fuse
