#ifdef __x86_64__
#define TILEFOLD_AVX2
#include "routines/offer.h"

namespace tilefold::routines {

Offer avx2::offer_function(DType type, bool largest) {
  return with_element_type(type, [&]<typename T>(T) -> Offer {
    return largest ? offer_elements<T, true> : offer_elements<T, false>;
  });
}

}  // namespace tilefold::routines
#endif
