// Keeps the table at the end of docs/ops.md true to the code.
//
//   list_ops docs/ops.md            rewrites the table
//   list_ops docs/ops.md --check    fails if that would change it

#include <fmt/core.h>

#include <fstream>
#include <sstream>
#include <string>

#include "formats/onnx/import.h"

namespace {

constexpr std::string_view kMarker = "<!-- tools/list_ops.cpp writes the rest of this page. -->\n";

std::string table() {
  const std::vector<tilefold::onnx::SupportedOp> ops = tilefold::onnx::supported_ops();
  std::string text = fmt::format(
      "\nEach of these {} ops is imported from the opset in brackets up to opset {}.\n\n"
      "| family | ops |\n|---|---|",
      ops.size(), tilefold::onnx::kNewestOpset);
  std::string_view family;
  for (const tilefold::onnx::SupportedOp& op : ops) {
    if (!family.empty()) text += op.family == family ? ", " : " |";
    if (op.family != family) text += fmt::format("\n| {} | ", op.family);
    text += fmt::format("`{}` ({})", op.name, op.first_opset);
    family = op.family;
  }
  return text + " |\n";
}

}  // namespace

int main(int argc, char** argv) {
  const bool check = argc == 3 && std::string_view(argv[2]) == "--check";
  if (argc != 2 && !check) {
    fmt::print(stderr, "usage: list_ops PAGE [--check]\n");
    return 2;
  }
  std::ostringstream contents;
  contents << std::ifstream(argv[1]).rdbuf();
  const std::string page = contents.str();
  const std::size_t marker = page.find(kMarker);
  if (marker == std::string::npos) {
    fmt::print(stderr, "{} lacks the line {}", argv[1], kMarker);
    return 1;
  }
  const std::string current = page.substr(0, marker + kMarker.size()) + table();
  if (current == page) return 0;
  if (check) {
    fmt::print(stderr, "the table is out of date; run {} {}\n", argv[0], argv[1]);
    return 1;
  }
  return std::ofstream(argv[1]) << current << std::flush ? 0 : 1;
}
