#pragma once

#include "tilefold/c.h"
#include "tilefold/tensor.h"

namespace tilefold {

DLDataType to_dlpack(DType type);
DLManagedTensor* to_dlpack(Tensor tensor);

/// A view of the tensor if it is dense, and otherwise a copy. An Error follows the tensor's name.
Tensor from_dlpack(const DLTensor& tensor);

}  // namespace tilefold
