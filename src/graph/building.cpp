#include "graph/building.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "graph/lowering.h"
#include "graph/symbolic.h"
#include "structured/evaluator.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::graph {
namespace {

/// Enough for the pads of a tensor of the highest rank.
constexpr std::int64_t kMaxSymbolicCount = 64;

/// As a double, which cannot overflow; infinite where a size is unknown.
double count(const Shape& shape) {
  double result = 1;
  for (const Size& size : shape) {
    if (!size.constant()) return std::numeric_limits<double>::infinity();
    result *= static_cast<double>(*size.constant());
  }
  return result;
}

/// How many elements the program's steps visit.
double work(const structured::Program& program) {
  double total = 0;
  for (const structured::Step& step : program.steps) {
    total += match(
        step,
        [](const structured::Nest& nest) {
          return count(mapped(nest.axes, [](const auto& axis) { return axis.extent; }));
        },
        [](const auto& call) { return count(call.inputs[0].shape); });
  }
  return total;
}

template <typename... Ops>
bool operands_are(const Graph& graph, const Node& node) {
  return std::all_of(node.operands.begin(), node.operands.end(),
                     [&](NodeId id) { return (std::holds_alternative<Ops>(graph[id].op) || ...); });
}

/// Larger work on constants is left in the graph, for generated code to do once.
std::optional<Value> fold(Graph& graph, const Node& node) {
  const double elements = count(node.shape);
  if (elements == 0) return constant(graph, Tensor(node.type, *fixed(node.shape)));
  if (elements > kSmallCount || !operands_are<op::Constant, op::Sizes>(graph, node)) {
    return std::nullopt;
  }
  const bool is_constant =
      operands_are<op::Constant>(graph, node) && fixed(graph.facts().simplify(sizes(node)));
  if (!is_constant && (elements > kMaxSymbolicCount || is_float(node.type))) return std::nullopt;

  const structured::Program program = lower_alone(graph, node);
  if (work(program) > kSmallCount) return std::nullopt;
  if (is_constant) return constant(graph, structured::evaluate(program, {}, {})[0]);
  auto contents = evaluate_symbolically(program, graph.facts());
  if (!contents) return std::nullopt;
  return from_sizes(graph, node.type, *fixed(node.shape), std::move(*contents));
}

}  // namespace

Value add_node(Op op, std::span<const Value> operands, DType type, const Shape& shape) {
  Graph& graph = operands[0].graph();
  Node node{std::move(op), mapped(operands, [](Value operand) { return operand.id(); }), type,
            graph.facts().simplify(shape), length(graph.origins()) - 1};
  if (const auto folded = fold(graph, node)) return *folded;
  return graph.intern(std::move(node));
}

int normalize_axis(const Graph& graph, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) graph.fail("a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

DType common_type(std::span<const Value> values) {
  for (const Value value : values) {
    if (value.type() != values[0].type()) {
      value.graph().fail("the operands must have one element type, but they have {} and {}",
                         name(values[0].type()), name(value.type()));
    }
  }
  return values[0].type();
}

void require_numbers(Value value) {
  if (value.type() == DType::Bool) value.graph().fail("the elements must be numbers, not bool");
}

void require_nonnegative(Graph& graph, const Shape& sizes) {
  for (const Size& size : sizes) {
    if (size.constant() && size.offset() < 0) {
      graph.fail("a size cannot be negative, but one is {}", size.offset());
    }
    graph.facts().require(Relation::AtMost, 0, size, graph.rule("a size cannot be negative"));
  }
}

void cancel_axes(Size& a, Size& b, const Shape& axes) {
  for (const Size& axis : axes) {
    if (axis.constant()) continue;
    const std::optional<Size> rest = exact_quotient(a, axis), other = exact_quotient(b, axis);
    if (rest && other) std::tie(a, b) = std::pair(*rest, *other);
  }
}

void require_broadcasts_to(Value value, const Shape& shape) {
  Graph& graph = value.graph();
  const int skipped = length(shape) - value.rank();
  if (skipped < 0) {
    graph.fail("a tensor of rank {} cannot broadcast to rank {}", value.rank(), shape.size());
  }
  const std::string rule = graph.rule("a size that is broadcast must be 1 or equal to its target");
  for (int k = 0; k < value.rank(); ++k) {
    const Size& target = shape[skipped + k];
    const Size both = graph.facts().broadcast(value.size(k), target, rule);
    graph.facts().require(Relation::Equal, both, target, rule);
  }
}

}  // namespace tilefold::graph
