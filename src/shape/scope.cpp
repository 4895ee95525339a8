#include "shape/scope.h"

#include <fmt/ranges.h>

namespace tilefold {

bool uses_dim(const Size& size, int dim) {
  return any_factor(size, [&](const Factor& factor) {
    return factor.op == Factor::Op::Symbol && factor.symbol.kind == Symbol::Kind::Dim &&
           factor.symbol.id == dim;
  });
}

std::string to_string(const Scope& scope, std::span<const std::string> dim_names) {
  if (scope.dim < 0) return "";
  std::string text = " " + dim_names[scope.dim];
  if (scope.step != 0) {
    text += fmt::format(" below {} by {}", to_string(scope.stop, dim_names),
                        to_string(scope.step, dim_names));
  }
  if (!scope.axes.empty()) text += fmt::format(" assembling along {}", scope.axes);
  return text;
}

}  // namespace tilefold
