#pragma once

#include <stdexcept>

namespace tilefold {

/// Everything that tilefold throws derives from this. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tilefold
