#pragma once

#include <string_view>

namespace tilefold::mlir {

/// Whether the bytes start as MLIR text does, and as no ONNX model can.
bool starts_as_text(std::string_view bytes);

/// If the bytes are one of the binary formats that TOSA comes from or is kept in, throws an Error
/// that gives the command which turns them into text.
void refuse_binary(std::string_view bytes);

}  // namespace tilefold::mlir
