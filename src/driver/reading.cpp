#include "driver/reading.h"

#include <elf.h>
#include <strings.h>

#include <memory>
#include <string>

#include "formats/mlir/recognize.h"
#include "formats/onnx/read.h"
#include "formats/tosa/read.h"
#include "support/error.h"
#include "support/file.h"

namespace tilefold {
namespace {

/// The name matters only for text that starts wrongly, which then gets the right parser's error.
bool is_mlir(std::string_view bytes, const std::filesystem::path& extension) {
  if (bytes.starts_with(ELFMAG))
    fail("this is a compiled library and no model's source: `load` and `tilefold run` open it");
  mlir::refuse_binary(bytes);
  return mlir::starts_as_text(bytes) || strcasecmp(extension.c_str(), ".mlir") == 0;
}

}  // namespace

void refuse_entry(std::string_view entry) {
  if (!entry.empty()) fail("the entry {:?} cannot be chosen: this is not MLIR text", entry);
}

formats::Model read_file(const std::filesystem::path& path, std::string_view entry) {
  const Bytes file = map_file(path);
  if (is_mlir(file.view, path.extension())) return tosa::read(file, entry);
  refuse_entry(entry);
  return onnx::read_file(file, path.parent_path());
}

formats::Model read_bytes(std::string_view bytes, std::string_view entry,
                          const std::filesystem::path& data_folder) {
  if (is_mlir(bytes, "")) {
    const auto copy = std::make_shared<const std::string>(bytes);
    return tosa::read({*copy, copy}, entry);
  }
  refuse_entry(entry);
  return onnx::read_bytes(bytes, data_folder);
}

formats::Model read_held(const HeldFiles& files, std::string_view entry) {
  if (is_mlir(files.model.view, "")) return tosa::read(files.model, entry);
  refuse_entry(entry);
  return onnx::read_held(files.model, files.external);
}

std::set<std::string> external_locations(const std::filesystem::path& path) {
  return onnx::external_locations(map_file(path).view);
}

}  // namespace tilefold
