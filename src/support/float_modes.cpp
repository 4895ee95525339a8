#include "support/float_modes.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tilefold {

#if defined(__x86_64__)

// MXCSR alone, since fesetenv also loads the x87 state, which is slow.
constexpr unsigned kExceptionFlags = 0x3F;
constexpr unsigned kDefaultModes = 0x1F80;

DefaultFloatModes::DefaultFloatModes() : saved_(_mm_getcsr()) {
  if ((saved_ & ~kExceptionFlags) != kDefaultModes) _mm_setcsr(kDefaultModes);
}

DefaultFloatModes::~DefaultFloatModes() {
  if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
}

#else

DefaultFloatModes::DefaultFloatModes() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatModes::~DefaultFloatModes() { std::fesetenv(&saved_); }

#endif

}  // namespace tilefold
