#pragma once

// What `explain` says about kernels.

#include "driver/pipeline.h"
#include "fuse/kernels.h"
#include "tile/schedule.h"
#include "tilefold/model.h"

namespace tilefold {

/// The kernels and routines that a call runs, without checks of indices and work on constants or
/// sizes.
Report make_report(const fuse::Kernels& kernels, const tile::Schedule& schedule,
                   const KnownDims& dims);

}  // namespace tilefold
