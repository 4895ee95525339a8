#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "formats/onnx/call.h"

namespace tilefold::onnx {

/// How to import one op of the default domain, at `first_opset` and later.
struct OpImporter {
  std::string_view name;
  int first_opset;
  std::variant<Value (*)(Call&), std::vector<Value> (*)(Call&)> import;
};

struct Family {
  std::string_view name;
  std::vector<OpImporter> ops;
};

Family elementwise_ops();
Family activation_ops();
Family reduction_ops();
Family normalization_ops();
Family loss_ops();
Family product_ops();
Family sliding_ops();
Family source_ops();
Family shape_ops();
Family indexing_ops();

/// Null if there is no importer for this op at any opset.
const OpImporter* find_importer(const OpName& op);

}  // namespace tilefold::onnx
