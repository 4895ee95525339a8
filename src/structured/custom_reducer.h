#pragma once

#include <string>
#include <vector>

#include "structured/body.h"

namespace tilefold::structured {

/// A reducer that the user has defined, for one set of element types.
struct CustomReducer {
  std::string name;
  std::vector<Scalar> identity;  ///< one for each part of the state
  /// Of an earlier state's parts and then a later one's. Each result depends on both states.
  Formula combine;
  bool is_commutative = false;
};

}  // namespace tilefold::structured
