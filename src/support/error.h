#pragma once

#include <fmt/core.h>

#include <string_view>

#include "tilefold/error.h"

namespace tilefold {

/// A fault in tilefold itself, as opposed to a mistake in the user's program or data.
class InternalError : public Error {
 public:
  explicit InternalError(std::string_view what)
      : Error(fmt::format("internal error, please report it: {}", what)) {}
};

/// A mistake in a text. Its message starts with "line:column: ", to follow the file's name.
class PlacedError : public Error {
 public:
  using Error::Error;
};

/// Reports a mistake of the user's.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// States an invariant.
inline void ensure(bool holds, std::string_view what) {
  if (!holds) throw InternalError(what);
}

}  // namespace tilefold
