#pragma once

#include "fuse/kernels.h"

namespace tilefold::fuse {

/// The bytes that a step reads and writes outside its scratch, counting each element once. Where
/// data decides which elements, as in a gather, they are taken to be all different.
Size bytes_moved(const Kernels& kernels, const Step& step);
Size bytes_moved(const Kernels& kernels, const Kernel& kernel);

}  // namespace tilefold::fuse
