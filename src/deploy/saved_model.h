#pragma once

#include <cstdint>
#include <memory>

#include "deploy/callable.h"

namespace tilefold {

/// What the object file of a saved model defines. Its layout never changes.
struct Library {
  const char* image;
  std::uint64_t image_bytes;
  void* const* functions;
  const char* weights;
  std::uint64_t weights_bytes;
};

/// The names of that in the dynamic symbols, and of what `tilefold_open_NAME` passes it to.
inline constexpr const char* kLibrarySymbol = "tilefold_library";
inline constexpr const char* kOpenerSymbol = "tilefold_start_library";

/// `file` is the one that holds `library`, and `owner` keeps that loaded.
std::shared_ptr<const Callable> open_saved(const Library& library, const std::string& file,
                                           std::shared_ptr<const void> owner,
                                           const LoadOptions& options);

}  // namespace tilefold
