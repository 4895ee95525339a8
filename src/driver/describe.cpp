#include "driver/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold {

TensorInfo describe(const formats::Declaration& declaration) {
  TensorInfo info{declaration.name, declaration.type};
  if (declaration.shape) {
    info.shape = mapped(*declaration.shape, [](const formats::Dimension& axis) -> Dimension {
      if (axis.size) return *axis.size;
      return axis.name.empty() ? "?" : axis.name;
    });
  }
  return info;
}

TensorInfo describe(const Port& port, const Facts& facts) {
  return {port.name, port.type, mapped(port.shape, [&](const Size& size) -> Dimension {
            if (const auto fixed = size.constant()) return *fixed;
            return to_string(size, facts.dim_names());
          })};
}

std::string quoted_names(std::span<const TensorInfo> infos) {
  if (infos.empty()) return "none";
  return fmt::format("{:?}",
                     fmt::join(mapped(infos, [](const auto& info) { return info.name; }), ", "));
}

std::string to_string(const TensorInfo& info) {
  const std::string_view type = info.type ? name(*info.type) : "?";
  if (!info.shape) return fmt::format("{}: {}[...]", info.name, type);
  const auto sizes = mapped(*info.shape, [](const Dimension& size) {
    return match(size, [](const auto& value) { return fmt::to_string(value); });
  });
  return fmt::format("{}: {}[{}]", info.name, type, fmt::join(sizes, ", "));
}

}  // namespace tilefold
