#pragma once

// What each call must meet, as assertions.

#include <span>
#include <string>

#include "formats/linalg/buffers.h"

namespace tilefold::linalg {

/// `dim_names` are for the messages.
void print_size_checks(Block& block, const Facts& facts, std::span<const std::string> dim_names);

/// The index value of a chosen Dim symbol.
std::string print_choice(Block& block, const Choice& choice);

/// For a call of CheckIndices that comes from the user's node `origin`.
void print_index_check(Block& block, Buffers& buffers, const structured::Call& call,
                       const std::string& origin);

}  // namespace tilefold::linalg
