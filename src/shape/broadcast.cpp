#include "shape/broadcast.h"

#include <algorithm>
#include <numeric>

#include "support/containers.h"

namespace tilefold {
namespace {

/// In ascending order.
Shape broadcast_operands(const Size& size) {
  Shape operands;
  const Size* rest = &size;
  for (; rest->factor() && rest->factor()->op == Factor::Op::Broadcast;
       rest = &rest->factor()->left)
    operands.push_back(rest->factor()->right);
  operands.push_back(*rest);
  std::ranges::reverse(operands);
  return operands;
}

/// The size that `factor` is the broadcast stride of, if it is one.
std::optional<Size> strided_size(const Factor& factor) {
  if (factor.op != Factor::Op::Max || factor.left != 0) return std::nullopt;
  const Factor* inner = factor.right.factor();
  if (!inner || inner->op != Factor::Op::Min || inner->left != 1) return std::nullopt;
  return inner->right + 1;
}

}  // namespace

Size broadcast(const Size& a, const Size& b) {
  if (a == 1) return b;
  if (a == b || b == 1 || is_at_most(2, a) || a == 0) return a;
  if (is_at_most(2, b) || b == 0) return b;
  // One chain in a fixed order, so that its length is the number of distinct operands.
  const Shape first = broadcast_operands(a), second = broadcast_operands(b);
  Shape all;
  std::ranges::set_union(first, second, std::back_inserter(all));
  if (all.size() == first.size()) return a;
  return std::accumulate(all.begin() + 1, all.end(), all.front(), [](const Size& x, const Size& y) {
    return Size(Factor{Factor::Op::Broadcast, {}, x, y});
  });
}

bool is_part_of(const Size& part, const Size& whole) {
  return std::ranges::includes(broadcast_operands(whole), broadcast_operands(part));
}

Size broadcast_stride(const Size& size) {
  if (is_at_most(2, size)) return 1;
  if (is_at_most(size, 1)) return 0;
  // Bounds could simplify this, but only to a form that `strided_size` does not know.
  return Size(Factor{Factor::Op::Max, {}, 0, Size(Factor{Factor::Op::Min, {}, 1, size - 1})});
}

void drop_implied_strides(std::vector<Factor>& factors) {
  if (std::ranges::count(factors, Factor::Op::Max, &Factor::op) < 2) return;
  for (int i = length(factors) - 1; i >= 0; --i) {
    const std::optional<Size> whole = strided_size(factors[i]);
    const auto implies_it = [&](const Factor& other) {
      const std::optional<Size> part = strided_size(other);
      return &other != &factors[i] && part && is_part_of(*part, *whole);
    };
    if (whole && std::ranges::any_of(factors, implies_it)) factors.erase(factors.begin() + i);
  }
}

}  // namespace tilefold
