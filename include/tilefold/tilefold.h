#pragma once

// The whole of tilefold's C++ interface.

#include "tilefold/error.h"   // IWYU pragma: export
#include "tilefold/graph.h"   // IWYU pragma: export
#include "tilefold/model.h"   // IWYU pragma: export
#include "tilefold/tensor.h"  // IWYU pragma: export
