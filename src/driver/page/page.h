#pragma once

// `explain` as one HTML page. C++ states the facts as JSON, and the scripts in this folder draw
// them.

#include <string>

#include "driver/compilation.h"
#include "driver/profile.h"

namespace tilefold::page {

/// `profile` is null if none was taken.
std::string to_html(const std::string& title, const Source& source, const Compilation& compilation,
                    const KnownDims& dims, const Profile* profile);

}  // namespace tilefold::page
