#include "fuse/costs.h"

#include <algorithm>

namespace tilefold::fuse {
namespace {

double estimate(const Factor& factor) {
  if (factor.op == Factor::Op::Symbol) return kUnknownSize;
  const double left = fuse::estimate(factor.left);
  const double right = fuse::estimate(factor.right);
  if (factor.op == Factor::Op::FloorDiv) return right == 0 ? 0 : left / right;
  return factor.op == Factor::Op::Min ? std::min(left, right) : std::max(left, right);
}

}  // namespace

double estimate(const Size& size) {
  auto sum = static_cast<double>(size.offset());
  for (const Term& term : size.terms()) {
    auto part = static_cast<double>(term.coefficient);
    for (const Factor& factor : term.factors) part *= estimate(factor);
    sum += part;
  }
  return sum;
}

int cost(const structured::Node& node) {
  if (const auto* op = std::get_if<ScalarOp>(&node.op)) return info(*op).cost;
  return std::holds_alternative<structured::Reducer>(node.op) ? 1 : 0;
}

}  // namespace tilefold::fuse
