#include "formats/tosa/windows.h"

#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::tosa {

graph::Window make_window(const Shape& sizes, const Integers& strides, const Integers& dilations,
                          const Integers& pads) {
  return {mapped(graph::axis_range(0, length(sizes)), [&](int k) {
    return graph::Window::Axis{sizes[k], strides[k], dilations[k], pads[2 * k], pads[2 * k + 1]};
  })};
}

void check_accumulator(Call& call, DType summed_in) {
  const std::optional<mlir::Type> asked = call.optional<mlir::Type>("acc_type");
  if (!asked) return;
  const std::optional<DType> type = asked->element.storage;
  if (!type || is_float(*type) != is_float(summed_in) || size_of(*type) > size_of(summed_in)) {
    call.fail_on("acc_type", fmt::format("is {}, which does not suit a sum in {}",
                                         to_string(*asked), name(summed_in)));
  }
}

}  // namespace tilefold::tosa
