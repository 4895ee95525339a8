// Keeps the tables at the end of docs/ops.md true to the code.
//
//   list_ops docs/ops.md            rewrites the tables
//   list_ops docs/ops.md --check    fails if that would change them

#include <fmt/core.h>

#include <fstream>
#include <sstream>
#include <string>

#include "formats/onnx/read.h"
#include "formats/tosa/read.h"

namespace {

constexpr std::string_view kMarker = "<!-- tools/list_ops.cpp writes the rest of this page. -->\n";

/// One row for each family. `entry` gives an op's text.
template <typename Op, typename Entry>
std::string table(const std::vector<Op>& ops, Entry entry) {
  std::string text = "| family | ops |\n|---|---|";
  std::string_view family;
  for (const Op& op : ops) {
    if (!family.empty()) text += op.family == family ? ", " : " |";
    if (op.family != family) text += fmt::format("\n| {} | ", op.family);
    text += entry(op);
    family = op.family;
  }
  return text + " |\n";
}

std::string onnx_section() {
  const std::vector<tilefold::onnx::SupportedOp> ops = tilefold::onnx::supported_ops();
  return fmt::format(
      "\nEach of these {} ops is imported from the opset in brackets up to opset {}.\n\n{}",
      ops.size(), tilefold::onnx::kNewestOpset,
      table(ops, [](const auto& op) { return fmt::format("`{}` ({})", op.name, op.first_opset); }));
}

std::string tosa_section() {
  const auto entry = [](tilefold::tosa::SupportedOp op) {
    constexpr std::string_view kPrefix = "tosa.";
    return fmt::format("`{}`", op.name.substr(op.name.starts_with(kPrefix) ? kPrefix.size() : 0));
  };
  return "\n## Supported TOSA ops\n\nA name without a dialect is of `tosa`. [The TOSA "
         "page](tosa.md) has the details.\n\n" +
         table(tilefold::tosa::supported_ops(), entry);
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
  const std::string current =
      page.substr(0, marker + kMarker.size()) + onnx_section() + tosa_section();
  if (current == page) return 0;
  if (check) {
    fmt::print(stderr, "the tables are out of date; run {} {}\n", argv[0], argv[1]);
    return 1;
  }
  return std::ofstream(argv[1]) << current << std::flush ? 0 : 1;
}
