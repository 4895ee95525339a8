#pragma once

// What pooling and convolution share. TOSA's images are [n, sizes..., channels].

#include "formats/tosa/call.h"
#include "graph/composites/sliding.h"

namespace tilefold::tosa {

/// `pads` has a pair for each axis.
graph::Window make_window(const Shape& sizes, const Integers& strides, const Integers& dilations,
                          const Integers& pads);

/// Reads "acc_type". Sums are never narrower than it asks: float16 adds up in float32.
void check_accumulator(Call& call, DType summed_in);

}  // namespace tilefold::tosa
