#pragma once

// What `explain` says about kernels.

#include "driver/executable.h"
#include "fuse/kernels.h"
#include "tile/schedule.h"
#include "tilefold/model.h"

namespace tilefold {

/// As in "1.5 MB".
std::string readable(std::int64_t bytes);

/// The kernels and routines that a call runs, without checks of indices and work on constants or
/// sizes. A branch or a loop is followed by the kernels of its bodies. `profile` may be null.
Report make_report(const fuse::Kernels& kernels, const tile::Notes& notes, const KnownDims& dims,
                   const Profile* profile);

}  // namespace tilefold
