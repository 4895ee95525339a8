#pragma once

#include <string_view>

#include "support/file.h"

namespace tilefold {

/// The shared library of a model's object file and the runtime, made by $CC or `cc`.
Bytes link_library(std::string_view object);

}  // namespace tilefold
