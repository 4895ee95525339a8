#pragma once

#include <cstdint>
#include <span>

#include "runtime/binding.h"

namespace tilefold::runtime {

/// Does the binding's work. `bases` has the addresses that `Address::base` refers to.
void execute(const Binding& binding, std::span<const std::intptr_t> bases, int threads,
             const Poll& poll);

}  // namespace tilefold::runtime
