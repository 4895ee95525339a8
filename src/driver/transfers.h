#pragma once

#include <string>
#include <vector>

#include "driver/executable.h"
#include "formats/common/model.h"

namespace tilefold {

/// Each copy between the host and a GPU that a call makes, in words and in order.
std::vector<std::string> list_transfers(const fuse::Kernels& kernels,
                                        const formats::ImportOptions& assumptions,
                                        const KnownDims& dims);

}  // namespace tilefold
