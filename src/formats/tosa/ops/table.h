#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "formats/tosa/call.h"

namespace tilefold::tosa {

/// How to import one op, in the spellings of all versions.
struct OpImporter {
  std::string_view name;
  std::variant<Value (*)(Call&), std::vector<Value> (*)(Call&)> import;
};

struct Family {
  std::string_view name;
  std::vector<OpImporter> ops;
};

Family elementwise_ops();
Family conversion_ops();
Family reduction_ops();
Family product_ops();
Family image_ops();
Family fourier_ops();
Family movement_ops();
Family shape_ops();
Family structure_ops();
Family control_ops();

/// Null if there is none. `name` reads as in "tosa.add".
const OpImporter* find_importer(std::string_view name);

}  // namespace tilefold::tosa
