#include "routines/offer.h"

namespace tilefold::routines {

Offer baseline::offer_function(DType type, bool largest) {
  return with_element_type(type, [&]<typename T>(T) -> Offer {
    return largest ? offer_elements<T, true> : offer_elements<T, false>;
  });
}

}  // namespace tilefold::routines
