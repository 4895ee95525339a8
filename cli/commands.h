#pragma once

// Each command prints its result and returns the exit status. A mistake is an Error.

#include "request.h"

namespace tilefold::cli {

int run(const Request& request);
int explain(const Request& request);
int check(const Request& request);
int bench(const Request& request);
int compile_library(const Request& request);
int lower(const Request& request);

}  // namespace tilefold::cli
