#include "tile/description.h"

#include <fmt/format.h>

#include "support/containers.h"

namespace tilefold::tile {

std::string describe(const fuse::Stage& stage, const std::vector<Choice>& choices,
                     const fuse::Kernels& kernels) {
  const Nest& nest = stage.nest;
  const auto extents = [&](const AxisSet& axes) {
    return tilefold::to_string(
        mapped(fuse::members(axes), [&](int axis) { return nest.axes[axis].extent; }),
        kernels.facts.dim_names());
  };
  const std::string kept = fmt::format("{}{}", stage.is_streamed() ? "each chunk: " : "",
                                       extents(fuse::kept_axes(nest) & ~stage.chunk_axes));
  const std::string reduced = extents(fuse::reduced_axes(nest));
  if (stage.selection) return fmt::format("{} top-k of {}", kept, reduced);

  const auto reducers = mapped(fuse::nodes_of<structured::Reducer>(nest), [&](NodeId id) {
    return to_string(std::get<structured::Reducer>(nest.body[id].op));
  });
  std::string text = kept;
  if (!reducers.empty()) text += fmt::format(" {} over {}", fmt::join(reducers, ", "), reduced);
  text += ": " + to_string(choices.back().placement) + (choices.back().is_split ? ", split" : "");
  return choices.size() == 1 ? text : fmt::format("{} ({} variants)", text, choices.size());
}

std::string describe_guard(const Shape& guard, const fuse::Kernels& kernels) {
  const auto conditions = mapped(guard, [&](const Size& size) {
    const Size varying = size - size.offset();
    const bool is_upper = size.offset() > 0;
    return fmt::format(
        "{} {} {}", tilefold::to_string(is_upper ? -varying : varying, kernels.facts.dim_names()),
        is_upper ? "<=" : ">=", std::abs(size.offset()));
  });
  return fmt::format("or, where {}:", fmt::join(conditions, " and "));
}

}  // namespace tilefold::tile
