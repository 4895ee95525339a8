#include "formats/mlir/recognize.h"

#include <algorithm>
#include <array>

#include "formats/mlir/lexer.h"
#include "support/error.h"

namespace tilefold::mlir {
namespace {

constexpr auto kFirstWords =
    std::to_array<std::string_view>({"//", "#", "!", "%", "{-#", "tosa.", "module", "func",
                                     "builtin.", "\"module", "\"func", "\"builtin."});

struct BinaryFormat {
  std::size_t offset;
  std::string_view magic, name, command, source;
};

constexpr auto kBinaryFormats = std::to_array<BinaryFormat>({
    {0, "ML\xEFR", "MLIR bytecode", "mlir-opt FILE -o model.mlir",
     "an MLIR that is no older than the one that wrote it"},
    {4, "TOSA", "a TOSA flatbuffer", "tosa-translate --deserialize FILE -o model.mlir",
     "the Python package tosa-tools"},
    {4, "TFL3", "a TensorFlow Lite flatbuffer",
     "tosa-converter-for-tflite FILE --text -o model.mlir",
     "the Python package tosa-converter-for-tflite"},
});

}  // namespace

bool starts_as_text(std::string_view bytes) {
  bytes = without_byte_order_mark(bytes);
  bytes.remove_prefix(std::min(bytes.size(), bytes.find_first_not_of(" \t\r\n")));
  return std::ranges::any_of(kFirstWords, [&](auto word) { return bytes.starts_with(word); });
}

void refuse_binary(std::string_view bytes) {
  for (const BinaryFormat& format : kBinaryFormats) {
    if (bytes.size() > format.offset && bytes.substr(format.offset).starts_with(format.magic)) {
      fail("this is {}; turn it into text with `{}`, from {}", format.name, format.command,
           format.source);
    }
  }
}

}  // namespace tilefold::mlir
