#pragma once

#include <string_view>

namespace tilefold::page {

/// page.html with its style and its scripts, as cmake/Embed.cmake puts them together.
extern const std::string_view kTemplate;

}  // namespace tilefold::page
