#pragma once

// Which back end a model gets, and the tensors that are on a device.

#include <memory>

#include "backend/common/backend.h"
#include "tilefold/model.h"

namespace tilefold {

/// If the device is not there, the Error says what is missing.
std::shared_ptr<Backend> make_backend(const Options& options);

/// A back end that prints the level, which is one of code: `own` if that does.
std::shared_ptr<Backend> backend_for(Level level, const std::shared_ptr<Backend>& own,
                                     const Options& options);

/// Waits for the work on the place's stream, if there can be any. It throws no Error.
void wait_for(const CudaPlace& place);

/// For a consumer of a CUDA tensor on another stream, which from now on comes after the tensor's.
/// The result keeps the elements until the device has finished all its work.
Tensor on_stream(const Tensor& tensor, void* stream);

}  // namespace tilefold
