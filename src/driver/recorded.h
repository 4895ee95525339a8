#pragma once

#include "formats/traced/recording.h"
#include "tilefold/model.h"

namespace tilefold {

/// What both the C++ and the Python way of building a graph end in.
Model compile(const traced::Recording& recording, const Options& options);

}  // namespace tilefold
