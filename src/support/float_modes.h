#pragma once

#include <cfenv>

namespace tilefold {

/// While it lives, the thread rounds to even, keeps subnormals and traps on nothing. Afterwards the
/// thread's modes and exception flags are what they were. It is cheap where nothing has to change.
class DefaultFloatModes {
 public:
  DefaultFloatModes();
  ~DefaultFloatModes();
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;

 private:
#if defined(__x86_64__)
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

}  // namespace tilefold
