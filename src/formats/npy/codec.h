#pragma once

// The bytes of one array, whether in a file of its own or in an archive.

#include <cstddef>
#include <functional>
#include <string>

#include "tilefold/tensor.h"

namespace tilefold::npy {

/// Fills `buffer` with the next bytes, and returns how many there were: fewer only at the end.
using Reader = std::function<std::size_t(void* buffer, std::size_t bytes)>;

Tensor decode(const Reader& read);

/// All that comes before `tensor`'s elements.
std::string encode_header(const Tensor& tensor);

}  // namespace tilefold::npy
