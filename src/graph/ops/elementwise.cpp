// Scalar ops applied to each element.

#include <array>
#include <limits>

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::graph {
namespace {

std::optional<double> single_number(Value value) {
  const auto* constant = value.made_by<op::Constant>();
  if (constant == nullptr || constant->tensor.count() != 1) return std::nullopt;
  return Scalar::read(value.type(), constant->tensor.data(), 0).as_double();
}

/// `x` to a power that needs no logarithm. Each form has pow's results for zeros, infinities and
/// NaN, and overflows only where the result does.
std::optional<Value> simple_power(Value base, double exponent) {
  const bool is_reciprocal = is_float(base.type()) && (exponent == -1 || exponent == -2);
  if (!is_reciprocal && !contains(std::array{0.5, 1.0, 2.0, 3.0, 4.0}, exponent)) {
    return std::nullopt;
  }
  if (exponent == 1) return base;
  Value x = cast(base, compute_type(base.type()));
  if (is_reciprocal) x = like(x, 1) / x;
  Value power = x;
  if (exponent == 0.5) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    power = where(elementwise(ScalarOp::Equal, {x, like(x, -kInfinity)}), like(x, kInfinity),
                  elementwise(ScalarOp::Abs, {elementwise(ScalarOp::Sqrt, {x})}));
  } else if (exponent != -1) {
    power = x * x;
    if (exponent == 3) power = power * x;
    if (exponent == 4) power = power * power;
  }
  return cast(power, base.type());
}

Value convert(ScalarOp op, Value value, DType to) {
  return value.type() == to ? value : add_node(op::Elementwise{op}, value, to, value.shape());
}

}  // namespace

Value elementwise(ScalarOp op, std::vector<Value> operands) {
  ensure(length(operands) == info(op).arity && !is_conversion(op), "wrong operands for an op");
  Graph& graph = operands[0].graph();
  const bool selects = op == ScalarOp::Select;
  if (selects && operands[0].type() != DType::Bool) {
    graph.fail("the condition must be bool, not {}", name(operands[0].type()));
  }
  const DType type = common_type(std::span(operands).subspan(selects ? 1 : 0));
  if (!accepts(op, type)) graph.fail("{} does not take {} elements", info(op).name, name(type));

  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(graph, shape, operand.shape());
  if (const auto exponent = op == ScalarOp::Pow ? single_number(operands[1]) : std::nullopt) {
    if (const auto power = simple_power(operands[0], *exponent)) return broadcast_to(*power, shape);
  }
  return add_node(op::Elementwise{op}, operands, is_comparison(op) ? DType::Bool : type, shape);
}

Value cast(Value value, DType to) { return convert(ScalarOp::Cast, value, to); }

Value narrow(Value value, DType to) {
  const bool to_half = value.type() == DType::Float32 && is_half(to);
  return convert(to_half ? ScalarOp::Narrow : ScalarOp::Cast, value, to);
}

Value bitcast(Value value, DType to) {
  const DType from = value.type();
  if (size_of(from) != size_of(to) || (from == DType::Bool) != (to == DType::Bool)) {
    value.graph().fail("cannot reinterpret {} as {}", name(from), name(to));
  }
  return convert(ScalarOp::Bitcast, value, to);
}

Value where(Value condition, Value then, Value otherwise) {
  return elementwise(ScalarOp::Select, {condition, then, otherwise});
}

Value operator+(Value a, Value b) { return elementwise(ScalarOp::Add, {a, b}); }
Value operator-(Value a, Value b) { return elementwise(ScalarOp::Sub, {a, b}); }
Value operator*(Value a, Value b) { return elementwise(ScalarOp::Mul, {a, b}); }
Value operator/(Value a, Value b) { return elementwise(ScalarOp::Div, {a, b}); }
Value operator-(Value a) { return elementwise(ScalarOp::Neg, {a}); }

BufferId lower(const op::Elementwise& op, const Node& node, Lowering& lowering) {
  NestBuilder nest(lowering, node);
  const auto operands = mapped(node.operands, [&](NodeId id) { return nest.load_broadcast(id); });
  return nest.finish(is_conversion(op.op) ? nest.body().convert(op.op, operands[0], node.type)
                                          : nest.body().apply(op.op, operands));
}

}  // namespace tilefold::graph
