#pragma once

// NumPy's array files. Errors start with the file's path. A file that is written appears whole or
// not at all. NumPy saves bfloat16 as two opaque bytes, "V2", so that is what those mean here.

#include <filesystem>

#include "tilefold/model.h"
#include "tilefold/tensor.h"

namespace tilefold::npy {

/// Reads a .npy file of version 1 to 3, in either element order and either byte order.
Tensor read_array(const std::filesystem::path& path);
void write_array(const std::filesystem::path& path, const Tensor& tensor);

/// Reads a .npz file, compressed or not.
NamedTensors read_archive(const std::filesystem::path& path);
void write_archive(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace tilefold::npy
