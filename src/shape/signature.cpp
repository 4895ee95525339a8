#include "shape/signature.h"

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {

std::vector<std::int64_t> bind_dims(const Signature& signature, std::span<const Tensor> inputs,
                                    int dim_count) {
  if (inputs.size() != signature.inputs.size()) {
    fail("expected {} inputs, but got {}", signature.inputs.size(), inputs.size());
  }
  std::vector<std::int64_t> dims(dim_count);
  for (int i = 0; i < length(inputs); ++i) {
    const Port& port = signature.inputs[i];
    const std::vector<std::int64_t>& shape = inputs[i].shape();
    if (inputs[i].type() != port.type) {
      fail("input {:?} must be {}, but is {}", port.name, name(port.type), name(inputs[i].type()));
    }
    if (shape.size() != port.shape.size()) {
      fail("input {:?} must have rank {}, but has rank {}", port.name, port.shape.size(),
           shape.size());
    }
    for (int axis = 0; axis < length(shape); ++axis) {
      const Size& size = port.shape[axis];
      if (const std::optional<Symbol> symbol = size.symbol()) {
        dims[symbol->id] = shape[axis];
      } else if (size != shape[axis]) {
        fail("axis {} of input {:?} must be {}, but is {}", axis, port.name, size.offset(),
             shape[axis]);
      }
    }
  }
  return dims;
}

}  // namespace tilefold
