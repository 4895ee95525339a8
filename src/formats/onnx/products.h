#pragma once

// What the ops that end in a matrix product share. An `int` is the position of an optional input.

#include "formats/onnx/call.h"

namespace tilefold::onnx {

/// Adds a vector along the last axis of `rows`.
Value add_to_rows(Call& call, int bias, Value rows);

/// By default a 0 of `type`.
Value zero_point(Call& call, int position, DType type);
/// Makes a vector one for the rows of `matrix`.
Value by_rows(Value parameter, Value matrix);
/// A zero point that is a vector is for the rows of `a` or the columns of `b`.
Value multiply_integers(Call& call, Value a, int a_zero, Value b, int b_zero);
/// The scale of such a product's sums, from two that broadcast to its rows and columns.
Value product_scale(Value a, Value a_scale, Value b, Value b_scale);
/// What integer sums stand for, in the type of `scale`.
Value scale_sums(Value sums, Value scale);

}  // namespace tilefold::onnx
