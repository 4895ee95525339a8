#pragma once

#include <string>
#include <string_view>

namespace tilefold {

/// `text` with two spaces before each line that is not empty.
inline std::string indented(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c != '\n' && (result.empty() || result.back() == '\n')) result += "  ";
    result += c;
  }
  return result;
}

}  // namespace tilefold
