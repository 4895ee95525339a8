#include "formats/tosa/ops/table.h"

#include <unordered_map>

#include "formats/tosa/read.h"

namespace tilefold::tosa {
namespace {

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies{
      elementwise_ops(), conversion_ops(), reduction_ops(), product_ops(),   image_ops(),
      fourier_ops(),     movement_ops(),   shape_ops(),     structure_ops(), control_ops()};
  return kFamilies;
}

}  // namespace

const OpImporter* find_importer(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const OpImporter*> by_name;
    for (const Family& family : families()) {
      for (const OpImporter& importer : family.ops) by_name[importer.name] = &importer;
    }
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found != kByName.end() ? found->second : nullptr;
}

std::vector<SupportedOp> supported_ops() {
  std::vector<SupportedOp> ops;
  for (const Family& family : families()) {
    for (const OpImporter& op : family.ops) ops.push_back({family.name, op.name});
  }
  return ops;
}

}  // namespace tilefold::tosa
