#pragma once

#include "formats/traced/recording.h"
#include "objects.h"

namespace tilefold::python {

/// Adds the classes that tilefold/_tracing.py records a function with.
void define_recording(nb::module_& module);

}  // namespace tilefold::python
