#include "fuse/costs.h"

#include <algorithm>
#include <cmath>

#include "structured/custom_reducer.h"

namespace tilefold::fuse {
namespace {

// The middle of a short range, since at its top a remainder such as `100 - n` would seem empty.
double estimate_symbol(const Symbol& symbol) {
  const auto least = static_cast<double>(symbol.least);
  return std::clamp(kUnknownSize, least, std::ceil((least + static_cast<double>(symbol.most)) / 2));
}

double estimate_factor(const Factor& factor) {
  if (factor.op == Factor::Op::Symbol) return estimate_symbol(factor.symbol);
  const double left = estimate(factor.left);
  const double right = estimate(factor.right);
  if (factor.op == Factor::Op::FloorDiv || factor.op == Factor::Op::ExactDiv)
    return right == 0 ? 0 : left / right;
  if (factor.op != Factor::Op::Min) return std::max(left, right);
  // What is left of an axis after an offset comes out as nothing, yet nearly every block is full.
  const auto is_remainder = [](const Size& size, double value) {
    return value <= 0 &&
           std::ranges::any_of(size.terms(), [](const Term& term) { return term.coefficient < 0; });
  };
  if (is_remainder(factor.left, left) || is_remainder(factor.right, right))
    return std::max(left, right);
  return std::min(left, right);
}

}  // namespace

double estimate(const Size& size) {
  auto sum = static_cast<double>(size.offset());
  for (const Term& term : size.terms()) {
    auto part = static_cast<double>(term.coefficient);
    for (const Factor& factor : term.factors) part *= estimate_factor(factor);
    sum += part;
  }
  return sum;
}

int cost(const structured::Node& node) {
  if (const auto* op = std::get_if<ScalarOp>(&node.op)) return info(*op).cost;
  const auto* reducer = std::get_if<structured::Reducer>(&node.op);
  if (!reducer || !reducer->custom) return reducer ? 1 : 0;
  int total = 0;
  for (const structured::Node& step : reducer->custom->combine.body) total += cost(step);
  return total;
}

}  // namespace tilefold::fuse
