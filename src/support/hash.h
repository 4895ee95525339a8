#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tilefold {

/// Tells bytes apart, and shows damage. It is no defence against an attacker.
using Digest = std::array<std::uint64_t, 2>;

Digest digest(std::string_view bytes);
/// Of the parts, one after another.
Digest digest(std::span<const std::string_view> parts);
std::string to_hex(const Digest& digest);

}  // namespace tilefold
