#include "structured/program.h"

#include <algorithm>

#include "support/containers.h"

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

}  // namespace

bool happens_in_sweep(const Nest& nest, const Store& store) {
  for (const Dimension& dimension : store.access.dims) {
    for (const Symbol symbol : symbols(dimension.index)) {
      if (symbol.kind == Symbol::Kind::Axis && nest.axes[symbol.id].reduced) return true;
    }
  }
  return false;
}

std::vector<BufferId> buffers_read(const Step& step) {
  if (const auto* call = std::get_if<Call>(&step)) return buffers_of(call->inputs);
  std::vector<BufferId> buffers;
  for (const Node& node : std::get<Nest>(step).body) {
    if (const auto* load = std::get_if<Load>(&node.op)) buffers.push_back(load->access.buffer);
  }
  return sorted_once(std::move(buffers));
}

std::vector<BufferId> buffers_written(const Step& step) {
  if (const auto* call = std::get_if<Call>(&step)) return buffers_of(call->outputs);
  return sorted_once(
      mapped(std::get<Nest>(step).stores, [](const Store& store) { return store.access.buffer; }));
}

}  // namespace tilefold::structured
