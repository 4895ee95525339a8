#pragma once

#include <string>
#include <string_view>

#include "deploy/image.h"

namespace tilefold {

/// The text of tilefold/c.h, which cmake/Embed.cmake puts here.
extern const std::string_view kCInterface;

/// How each saved model's header starts, so that no other is overwritten.
inline constexpr std::string_view kHeaderStart = "/* Written by tilefold";

/// The function that opens the model in a file with this stem.
std::string opener_name(std::string_view stem);

std::string c_header(const Image& image, const std::string& opener);

}  // namespace tilefold
