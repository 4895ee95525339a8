#include "graph/node.h"

#include <functional>
#include <string_view>

#include "graph/definition.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::graph {
namespace {

std::string_view bytes(const Tensor& tensor) { return {tensor.data<char>(), tensor.bytes()}; }

/// Tells apart the ops that many nodes with the same operands and sizes may have.
std::uint64_t hash(const Op& op) {
  return match(
      op, [](const op::Input& input) -> std::uint64_t { return input.position; },
      [](const op::Constant& constant) -> std::uint64_t {
        const Tensor& tensor = constant.tensor;
        return tensor.count() <= kSmallCount ? std::hash<std::string_view>{}(bytes(tensor))
                                             : std::hash<void*>{}(tensor.data());
      },
      [](const auto&) -> std::uint64_t { return 0; });
}

}  // namespace

bool op::Constant::operator==(const Constant& other) const {
  if (tensor.type() != other.tensor.type() || tensor.shape() != other.tensor.shape()) return false;
  return tensor.count() <= kSmallCount ? bytes(tensor) == bytes(other.tensor)
                                       : tensor.data() == other.tensor.data();
}

std::vector<Size> sizes(const Node& node) {
  std::vector<Size> all = node.shape;
  const auto include = [&](const Shape& more) { all.insert(all.end(), more.begin(), more.end()); };
  match(
      node.op, [&](const op::Sizes& op) { include(op.elements); },
      [&](const op::Contract& op) { include(op.summed); },
      [&](const op::Defined& op) { include(sizes(*op.definition)); },
      [&](const op::Slice& op) { all.push_back(op.start); },
      [&](const op::Pad& op) { include(op.before); }, [](const auto&) {});
  return all;
}

bool equivalent(const Node& a, const Node& b) {
  return a.operands == b.operands && a.type == b.type && a.shape == b.shape && a.op == b.op &&
         a.tile_shape == b.tile_shape;
}

std::uint64_t hash(const Node& node) {
  std::uint64_t result = hash_combine(node.op.index(), hash(node.op));
  for (const NodeId operand : node.operands) result = hash_combine(result, operand);
  for (const Size& size : sizes(node)) result = hash_combine(result, size.hash());
  return result;
}

std::optional<std::vector<std::int64_t>> fixed(const Shape& shape) {
  std::vector<std::int64_t> numbers;
  for (const Size& size : shape) {
    const auto number = size.constant();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace tilefold::graph
