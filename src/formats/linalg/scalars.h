#pragma once

// Scalar ops in the arith and math dialects, with guards wherever those trap or give poison.

#include <string_view>
#include <vector>

#include "formats/linalg/block.h"
#include "structured/body.h"

namespace tilefold::linalg {

/// Any op but a conversion.
Value apply(Block& block, ScalarOp op, const std::vector<Value>& operands);

/// A node that holds a ScalarOp. `values` has those of the nodes before it.
Value print_op(Block& block, const structured::Node& node, const std::vector<Value>& values);

Value cast(Block& block, const Value& value, DType to);
Value bitcast(Block& block, const Value& value, DType to);
Value select(Block& block, const Value& condition, const Value& then, const Value& otherwise);

/// `predicate` is one of arith.cmpf's or arith.cmpi's, as the type demands.
Value compare(Block& block, std::string_view predicate, const Value& a, const Value& b);
Value is_nan(Block& block, const Value& value);

}  // namespace tilefold::linalg
