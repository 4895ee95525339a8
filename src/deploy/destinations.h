#pragma once

#include <span>
#include <string>

#include "deploy/dispatch.h"

namespace tilefold {

/// Sees that `call` may write each output `i` into `out[i]`, where that is not null: the tensor has
/// the output's type and shape, is aligned, and shares no memory with an argument or another one.
void check_destinations(std::span<const Tensor* const> out, const Dispatch& call,
                        Arguments arguments, std::span<const std::string> input_names);

bool is_aligned(const Tensor& tensor);

}  // namespace tilefold
