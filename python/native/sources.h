#pragma once

// What models are made from, on its way into and out of pickles.

#include "driver/held.h"
#include "objects.h"

namespace tilefold::python {

/// They share the objects' bytes, and keep them alive. `external` has bytes by bytes.
HeldFiles hold(const nb::bytes& model, const nb::dict& external);

void define_sources(nb::module_& module);

}  // namespace tilefold::python
