// The part of the emitter that runs reducers.

#include "support/containers.h"
#include "tile/emitter.h"

namespace tilefold::tile {
namespace {

using structured::Expr;
using structured::Formula;
using structured::Reducer;

std::vector<DType> part_types(const Nest& nest, NodeId reducer) {
  return mapped(nest.body[reducer].operands, [&](NodeId part) { return nest.body[part].type; });
}

/// A formula of two states of these reducers, which gives a third.
template <typename Combine>
Formula formula_of(const Nest& nest, const std::vector<NodeId>& reducers, Combine combine) {
  int parts = 0;
  for (const NodeId reducer : reducers) parts += length(nest.body[reducer].operands);
  Formula formula;
  for (const NodeId reducer : reducers) {
    std::vector<Expr> a;
    std::vector<Expr> b;
    for (const DType type : part_types(nest, reducer)) {
      const int position = length(formula.results) + length(a);
      a.push_back(formula.body.argument(position, type));
      b.push_back(formula.body.argument(parts + position, type));
    }
    for (const Expr part : combine(std::get<Reducer>(nest.body[reducer].op), a, b)) {
      formula.results.push_back(part.id());
    }
  }
  return formula;
}

}  // namespace

Values Emitter::open_sweep(Cursor& cursor) {
  const AxisSet reduced = fuse::reduced_axes(nest());
  for (NodeId node = 0; node < nest().body.size(); ++node) {
    if ((varies_[node] & reduced).none() && !contains(reducers_, node)) continue;
    for (const NodeId operand : nest().body[node].operands) {
      if ((varies_[operand] & reduced).none()) value(operand, cursor);
    }
  }
  Values state;
  for (const NodeId reducer : reducers_) {
    for (const Scalar part :
         identity(std::get<Reducer>(nest().body[reducer].op), part_types(nest(), reducer))) {
      state.push_back(builder_.expand(builder_.constant(part), rows_of(reducer, cursor),
                                      lanes_of(reducer, cursor)));
    }
  }
  return state;
}

/// A float sum of products takes them in without rounding, and a dot product adds to the sum
/// itself.
std::optional<ValueId> Emitter::multiply_add(NodeId reducer, ValueId sum, Cursor& cursor) {
  const structured::Node& element = nest().body[nest().body[reducer].operands.front()];
  const auto* op = std::get_if<ScalarOp>(&element.op);
  const bool is_sum = std::get<Reducer>(nest().body[reducer].op).kind == Reducer::Kind::Sum;
  if (!is_sum || !op) return std::nullopt;
  const bool is_dot = *op == ScalarOp::DotPairs || *op == ScalarOp::DotBytes;
  if (!is_dot && (*op != ScalarOp::Mul || !is_float(element.type))) return std::nullopt;
  return builder_.apply(is_dot ? *op : ScalarOp::Fma, {value(element.operands[0], cursor),
                                                       value(element.operands[1], cursor), sum});
}

Values Emitter::step(const Values& state, Cursor& cursor, bool in_order) {
  look_ahead(placement_.lookaheads, cursor);
  Values next;
  for (const NodeId reducer : reducers_) {
    if (const std::optional<ValueId> sum = multiply_add(reducer, state[next.size()], cursor)) {
      next.push_back(*sum);
      continue;
    }
    const structured::NodeIds& parts = nest().body[reducer].operands;
    Values arguments(state.begin() + length(next), state.begin() + length(next) + length(parts));
    for (const NodeId part : parts) arguments.push_back(value(part, cursor));
    const Formula update =
        formula_of(nest(), {reducer}, in_order ? structured::accumulate : structured::combine);
    for (const ValueId part : builder_.call(update, arguments)) next.push_back(part);
  }
  for (const structured::Store& output : nest().stores) {
    if (happens_in_sweep(nest(), output)) store(output, cursor);
  }
  return placement_.kind == Placement::Kind::Along
             ? in_working_lanes(std::move(next), state, cursor)
             : next;
}

// Masking the elements would not do: exp(0) is not 0.
Values Emitter::in_working_lanes(Values next, const Values& state, Cursor& cursor) {
  if (!cursor.valid_lanes && !cursor.repeated_lanes) return next;
  const ValueId is_working =
      cursor.valid_lanes
          ? mask({}, cursor.lanes, cursor)
          : builder_.apply(ScalarOp::LessEqual,
                           {builder_.convert(ScalarOp::Cast, *cursor.repeated_lanes, DType::Int32),
                            builder_.iota({DType::Int32, 1, cursor.lanes})});
  for (int part = 0; part < length(next); ++part) {
    next[part] = builder_.apply(ScalarOp::Select, {is_working, next[part], state[part]});
  }
  return next;
}

Formula Emitter::combination() const { return formula_of(nest(), reducers_, structured::combine); }

void Emitter::close_sweep(const Values& state, Cursor& cursor) {
  for (const NodeId node : fuse::nodes_of<structured::Part>(nest())) {
    int place = std::get<structured::Part>(nest().body[node].op).position;
    for (const NodeId reducer : reducers_) {
      if (reducer < nest().body[node].operands.front())
        place += length(nest().body[reducer].operands);
    }
    cursor.nodes[node] = state[place];
  }
  for (const structured::Store& output : nest().stores) {
    if (!happens_in_sweep(nest(), output)) store(output, cursor);
  }
}

}  // namespace tilefold::tile
