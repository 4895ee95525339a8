#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "formats/traced/call.h"

namespace tilefold::traced {

/// How to add one op to a graph. Pickles hold its name, operands and attributes, so what those mean
/// may be added to, but not changed.
struct OpBuilder {
  std::string_view name;
  std::variant<Value (*)(Call&), Values (*)(Call&)> build;
};

using Family = std::vector<OpBuilder>;

Family elementwise_ops();
Family size_ops();
Family tile_ops();
Family reduction_ops();
Family movement_ops();
Family network_ops();
Family definition_ops();
Family block_ops();

const OpBuilder& find_builder(std::string_view name);

}  // namespace tilefold::traced
