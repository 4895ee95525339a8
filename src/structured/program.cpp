#include "structured/program.h"

#include <algorithm>

#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::structured {
namespace {

std::vector<BufferId> sorted_once(std::vector<BufferId> buffers) {
  std::ranges::sort(buffers);
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  return buffers;
}

std::vector<BufferId> buffers_of(const std::vector<View>& views) {
  return sorted_once(mapped(views, [](const View& view) { return view.buffer; }));
}

std::vector<BufferId> buffers_loaded(const Nest& nest) {
  std::vector<BufferId> buffers;
  for (const Node& node : nest.body) {
    if (const auto* load = std::get_if<Load>(&node.op)) buffers.push_back(load->access.buffer);
  }
  return sorted_once(std::move(buffers));
}

std::vector<BufferId> buffers_stored(const Nest& nest) {
  return sorted_once(mapped(nest.stores, [](const Store& store) { return store.access.buffer; }));
}

}  // namespace

bool is_tiled(const Nest& nest) {
  return std::ranges::any_of(nest.axes, [](const Axis& axis) { return axis.tile > 0; });
}

bool happens_in_sweep(const Nest& nest, const Store& store) {
  for (const Dimension& dimension : store.access.dims) {
    for (const Symbol symbol : symbols(dimension.index)) {
      if (symbol.kind == Symbol::Kind::Axis && nest.axes[symbol.id].reduced) return true;
    }
  }
  return false;
}

std::vector<BufferId> buffers_read(const Step& step) {
  return match(
      step, [](const Nest& nest) { return buffers_loaded(nest); },
      [](const auto& other) { return buffers_of(other.inputs); });
}

std::vector<BufferId> buffers_written(const Step& step) {
  return match(
      step, [](const Nest& nest) { return buffers_stored(nest); },
      [](const auto& other) { return buffers_of(other.outputs); });
}

}  // namespace tilefold::structured
