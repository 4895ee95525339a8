#include "deploy/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold {
namespace {

TensorInfo describe(const Port& port, const Facts& facts) {
  return {port.name, port.type, mapped(port.shape, [&](const Size& size) -> Dimension {
            if (const auto fixed = size.constant()) return *fixed;
            return to_string(size, facts.dim_names());
          })};
}

}  // namespace

std::vector<TensorInfo> describe_inputs(const Signature& signature, const Facts& facts) {
  return mapped(signature.inputs, [&](const Port& port) { return describe(port, facts); });
}

std::vector<TensorInfo> describe_outputs(const Signature& signature, const Facts& facts) {
  std::vector<Port> given = signature.outputs;
  for (const auto& [k, port] : signature.deposited) given[k] = port;
  return mapped(given, [&](const Port& port) {
    return describe({port.name, port.type, facts.simplify(port.shape)}, facts);
  });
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
