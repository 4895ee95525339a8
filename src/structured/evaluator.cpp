#include "structured/evaluator.h"

#include <algorithm>
#include <array>
#include <optional>

#include "routines/depot.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/float_modes.h"
#include "support/overloaded.h"

namespace tilefold::structured {
namespace {

Scalar apply_op(ScalarOp op, const Node& node, const std::vector<Scalar>& values) {
  std::array<Scalar, 3> operands;
  for (int i = 0; i < length(node.operands); ++i) operands[i] = values[node.operands[i]];
  return evaluate(op, node.type, std::span(operands.data(), node.operands.size()));
}

/// Sets `values`, which has an element for each node.
void run_formula(const Body& body, std::span<const Scalar> arguments, std::vector<Scalar>& values) {
  for (NodeId id = 0; id < body.size(); ++id) {
    values[id] = match(
        body[id].op, [](Scalar constant) { return constant; },
        [&](Argument argument) { return arguments[argument.position]; },
        [&](ScalarOp op) { return apply_op(op, body[id], values); },
        [](const auto&) -> Scalar { throw InternalError("a formula has a node of a nest"); });
  }
}

/// The running state of a Reducer node.
class Accumulator {
 public:
  Accumulator(const Reducer& reducer, std::vector<DType> types) {
    if (rounds(reducer, types[0])) std::ranges::fill(types, DType::Float64);
    identity_ = identity(reducer, types);
    std::vector<Expr> state, next;
    for (int part = 0; part < length(types); ++part) {
      state.push_back(step_.body.argument(part, types[part]));
      next.push_back(step_.body.argument(length(types) + part, types[part]));
    }
    step_.results = mapped(accumulate(reducer, state, next), [](Expr part) { return part.id(); });
    arguments_.resize(2 * types.size());
    values_.resize(step_.body.size());
  }

  void reset() { std::ranges::copy(identity_, arguments_.begin()); }

  void add(const NodeIds& operands, const std::vector<Scalar>& nest_values) {
    const int parts = length(identity_);
    for (int part = 0; part < parts; ++part) {
      arguments_[parts + part] = nest_values[operands[part]].cast(identity_[part].type);
    }
    run_formula(step_.body, arguments_, values_);
    for (int part = 0; part < parts; ++part) arguments_[part] = values_[step_.results[part]];
  }

  Scalar part(int position) const { return arguments_[position]; }

 private:
  Formula step_;
  std::vector<Scalar> identity_;
  std::vector<Scalar> arguments_;  ///< the state, then the next element
  std::vector<Scalar> values_;
};

/// An index expression with this call's sizes filled in, split so that most need no tree walk.
struct BoundIndex {
  std::int64_t base = 0;
  std::vector<std::pair<Symbol, std::int64_t>> strides;
  std::optional<Size> nonlinear;
};

BoundIndex bind_index(const Size& index, std::span<const std::int64_t> dims) {
  const Size known = substitute(index, [&](Symbol symbol) {
    return symbol.kind == Symbol::Kind::Dim ? Size(dims[symbol.id]) : Size(symbol);
  });
  BoundIndex bound{known.offset()};
  std::vector<Term> nonlinear;
  for (const Term& term : known.terms()) {
    if (term.factors.size() == 1 && term.factors[0].op == Factor::Op::Symbol) {
      bound.strides.emplace_back(term.factors[0].symbol, term.coefficient);
    } else {
      nonlinear.push_back(term);
    }
  }
  if (!nonlinear.empty()) bound.nonlinear = Size(0, std::move(nonlinear));
  return bound;
}

/// The nodes and stores that run together: at each point of the sweep, or once after it.
struct Phase {
  std::vector<NodeId> nodes;
  std::vector<int> stores;
};

Phase find_phase(const Nest& nest, bool sweep) {
  Phase phase;
  std::vector<bool> needed(nest.body.size());
  for (int i = 0; i < length(nest.stores); ++i) {
    const Store& store = nest.stores[i];
    if (happens_in_sweep(nest, store) != sweep) continue;
    phase.stores.push_back(i);
    needed[store.value] = true;
    for (const Symbol symbol : symbols(offset(store.access))) {
      if (symbol.kind == Symbol::Kind::Node) needed[symbol.id] = true;
    }
  }
  for (NodeId id = nest.body.size() - 1; id >= 0; --id) {
    if (std::holds_alternative<Reducer>(nest.body[id].op)) needed[id] = sweep;
    if (!needed[id]) continue;
    phase.nodes.push_back(id);
    for (const NodeId operand : nest.body[id].operands) needed[operand] = true;
  }
  std::ranges::reverse(phase.nodes);
  return phase;
}

class NestEvaluator {
 public:
  NestEvaluator(const Nest& nest, std::span<const Tensor> buffers,
                std::span<const std::int64_t> dims)
      : nest_(nest),
        buffers_(buffers),
        position_(nest.axes.size()),
        values_(nest.body.size()),
        bound_(nest.body.size()) {
    for (int axis = 0; axis < length(nest.axes); ++axis) {
      extents_.push_back(evaluate(nest.axes[axis].extent, dims));
      (nest.axes[axis].reduced ? reduced_ : kept_).push_back(axis);
    }
    for (NodeId id = 0; id < nest.body.size(); ++id) bind_node(id, dims);
    store_offsets_ = mapped(
        nest.stores, [&](const Store& store) { return bind_index(offset(store.access), dims); });
  }

  void run() {
    const Phase sweep = find_phase(nest_, true);
    const Phase epilogue = find_phase(nest_, false);
    for_each_point(kept_, [&] {
      for (const NodeId id : reducers_) bound_[id].accumulator->reset();
      for_each_point(reduced_, [&] { run_phase(sweep); });
      run_phase(epilogue);
    });
  }

 private:
  /// What a node needs in this call; each kind uses only its own members.
  struct BoundNode {
    BoundIndex index;
    std::vector<BoundIndex> predicate;
    std::optional<Accumulator> accumulator;
  };

  void bind_node(NodeId id, std::span<const std::int64_t> dims) {
    const auto bind = [&](const Size& index) { return bind_index(index, dims); };
    const auto type_of = [&](NodeId operand) { return nest_.body[operand].type; };
    BoundNode& bound = bound_[id];
    match(
        nest_.body[id].op, [&](const Index& index) { bound.index = bind(index.value); },
        [&](const Holds& holds) { bound.predicate = mapped(holds.predicate, bind); },
        [&](const Load& load) {
          bound.index = bind(offset(load.access));
          bound.predicate = mapped(load.predicate, bind);
        },
        [&](const Reducer& reducer) {
          bound.accumulator.emplace(reducer, mapped(nest_.body[id].operands, type_of));
          reducers_.push_back(id);
        },
        [](const auto&) {});
  }

  /// Goes through the box of `axes` in row-major order, and leaves their positions at 0.
  template <typename Visit>
  void for_each_point(const std::vector<int>& axes, const Visit& visit) {
    if (std::ranges::any_of(axes, [&](int axis) { return extents_[axis] <= 0; })) return;
    do {
      visit();
    } while (advance(axes));
  }

  bool advance(const std::vector<int>& axes) {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      if (++position_[*axis] < extents_[*axis]) return true;
      position_[*axis] = 0;
    }
    return false;
  }

  std::int64_t value_of(Symbol symbol) const {
    return symbol.kind == Symbol::Kind::Axis ? position_[symbol.id] : values_[symbol.id].as_int();
  }

  std::int64_t value_of(const BoundIndex& index) const {
    std::int64_t value = index.base;
    for (const auto& [symbol, stride] : index.strides) value += value_of(symbol) * stride;
    if (!index.nonlinear) return value;
    return value + evaluate(*index.nonlinear, [&](Symbol symbol) { return value_of(symbol); });
  }

  bool holds(const std::vector<BoundIndex>& predicate) const {
    return std::ranges::all_of(predicate, [&](const auto& index) { return value_of(index) >= 0; });
  }

  std::int64_t checked_offset(BufferId buffer, const BoundIndex& index) const {
    const std::int64_t element = value_of(index);
    if (element < 0 || element >= buffers_[buffer].count()) {
      throw InternalError(fmt::format("an access to element {} of b{}, which has {}", element,
                                      buffer, buffers_[buffer].count()));
    }
    return element;
  }

  Scalar compute(NodeId id) {
    const Node& node = nest_.body[id];
    BoundNode& bound = bound_[id];
    return match(
        node.op, [](Scalar constant) { return constant; },
        [](Argument) -> Scalar { throw InternalError("a nest has an argument"); },
        [&](const Index&) { return Scalar::from_int(node.type, value_of(bound.index)); },
        [&](const Holds&) { return Scalar{DType::Bool, holds(bound.predicate)}; },
        [&](const Load& load) {
          if (!holds(bound.predicate)) return Scalar{node.type, 0};
          const BufferId buffer = load.access.buffer;
          return Scalar::read(node.type, buffers_[buffer].data(),
                              checked_offset(buffer, bound.index));
        },
        [&](ScalarOp op) { return apply_op(op, node, values_); },
        [&](const Reducer&) {
          bound.accumulator->add(node.operands, values_);
          return Scalar{};
        },
        [&](Part part) {
          return bound_[node.operands[0]].accumulator->part(part.position).cast(node.type);
        });
  }

  void run_phase(const Phase& phase) {
    for (const NodeId id : phase.nodes) values_[id] = compute(id);
    for (const int i : phase.stores) {
      const BufferId buffer = nest_.stores[i].access.buffer;
      values_[nest_.stores[i].value].write(buffers_[buffer].data(),
                                           checked_offset(buffer, store_offsets_[i]));
    }
  }

  const Nest& nest_;
  std::span<const Tensor> buffers_;
  std::vector<int> kept_, reduced_;
  std::vector<std::int64_t> extents_, position_;
  std::vector<Scalar> values_;
  std::vector<BoundNode> bound_;
  std::vector<NodeId> reducers_;
  std::vector<BoundIndex> store_offsets_;
};

Tensor reshaped(const Tensor& buffer, const Shape& shape, std::span<const std::int64_t> dims) {
  Tensor tensor(buffer.type(), evaluate(shape, dims), buffer.data(), buffer.owner());
  ensure(tensor.count() == buffer.count(), "a shape does not fit its buffer");
  return tensor;
}

void run_call(const Program& program, const Call& call, std::span<const Tensor> buffers,
              std::span<const std::int64_t> dims, Depot& depot) {
  const auto tensor = [&](const View& view) {
    return reshaped(buffers[view.buffer], view.shape, dims);
  };
  try {
    run(call.routine, mapped(call.inputs, tensor), mapped(call.outputs, tensor), 1, &depot);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", program.origins[call.origin], error.what());
  }
}

Scalar element(const Tensor& tensor, std::int64_t index) {
  return Scalar::read(tensor.type(), tensor.data(), index);
}

/// What a program shares with its bodies.
struct Evaluation {
  const Poll& poll;
  Depot depot;
};

std::vector<Tensor> run_program(const Program& program, std::span<const Tensor> inputs,
                                std::span<const std::int64_t> dims, Evaluation& evaluation);

std::vector<Tensor> run_body(const Program& body, std::span<const Tensor> inputs,
                             std::span<const std::int64_t> dims, Evaluation& evaluation) {
  if (const Check* failure = body.facts.first_failure(dims)) {
    throw Error(body.facts.explain(*failure, dims));
  }
  return run_program(body, inputs, dims, evaluation);
}

/// Copies `block` to the positions from `offset` on along an axis of `whole`.
void place(const Tensor& block, const Tensor& whole, int axis, std::int64_t offset) {
  std::int64_t inner = 1;
  for (int k = axis + 1; k < length(whole.shape()); ++k) inner *= whole.shape()[k];
  const std::int64_t run = block.shape()[axis] * inner;
  for (std::int64_t i = 0; i < block.count(); ++i) {
    const std::int64_t to = (i / run * whole.shape()[axis] + offset) * inner + i % run;
    ensure(to < whole.count(), "a block does not fit its output");
    element(block, i).write(whole.data(), to);
  }
}

void run_control(const Program& program, const Control& control, std::span<const Tensor> buffers,
                 std::span<const std::int64_t> outer_dims, Evaluation& evaluation) {
  const Poll& poll = evaluation.poll;
  const Scope& scope = control.scope;
  std::vector<std::int64_t> dims(outer_dims.begin(), outer_dims.end());
  std::vector<Tensor> values =
      mapped(control.inputs, [&](const View& view) { return buffers[view.buffer]; });
  const std::vector<Tensor> outputs = mapped(control.outputs, [&](const View& view) {
    return reshaped(buffers[view.buffer], view.shape, dims);
  });
  const int whole = length(outputs) - length(scope.axes);
  const auto run = [&](int k) {
    return run_body(program.bodies[control.bodies[k]], values, dims, evaluation);
  };
  const auto is_true = [](const std::vector<Tensor>& list) {
    return element(list[0], 0).bits != 0;
  };
  switch (control.flow) {
    case Flow::If: values = run(is_true(values) ? 0 : 1); break;
    case Flow::Loop:
      while (is_true(run(0))) {
        std::ranges::move(run(1), values.begin());
        if (poll) poll();
      }
      break;
    case Flow::For:
      for (std::int64_t stop = evaluate(scope.stop, dims), left = stop; left > 0;
           left -= evaluate(scope.step, dims)) {
        dims[scope.dim] = stop - left;
        const std::vector<Tensor> results = run(0);
        std::copy_n(results.begin(), whole, values.begin());
        for (int k = whole; k < length(outputs); ++k)
          place(results[k], outputs[k], scope.axes[k - whole], dims[scope.dim]);
        if (poll) poll();
      }
      break;
    case Flow::With:
      dims[scope.dim] = element(values[0], 0).as_int();
      values = run(0);
      break;
  }
  for (int k = 0; k < whole; ++k) {
    ensure(values[k].count() == outputs[k].count(), "a body's result does not fit its buffer");
    for (std::int64_t i = 0; i < outputs[k].count(); ++i)
      element(values[k], i).write(outputs[k].data(), i);
  }
}

std::vector<Tensor> run_program(const Program& program, std::span<const Tensor> inputs,
                                std::span<const std::int64_t> dims, Evaluation& evaluation) {
  const auto allocate = [&](BufferId id) {
    return Tensor(program.buffers[id].type, {evaluate(program.buffers[id].count, dims)});
  };
  const auto is_intermediate = [&](BufferId id) {
    return program.buffers[id].role == Buffer::Role::Intermediate;
  };
  std::vector<Tensor> buffers =
      mapped(program.buffers, [](const Buffer& buffer) { return buffer.constant; });
  for (int i = 0; i < length(program.inputs); ++i) buffers[program.inputs[i]] = inputs[i];
  for (const BufferId id : program.outputs) buffers[id] = allocate(id);

  // An intermediate exists from its first use to its last.
  std::vector<std::vector<BufferId>> used;
  std::vector<int> uses_left(buffers.size());
  for (const Step& step : program.steps) {
    used.push_back(buffers_read(step));
    std::ranges::copy(buffers_written(step), std::back_inserter(used.back()));
    for (const BufferId id : used.back()) ++uses_left[id];
  }
  for (int i = 0; i < length(program.steps); ++i) {
    for (const BufferId id : used[i]) {
      if (is_intermediate(id) && buffers[id].data() == nullptr) buffers[id] = allocate(id);
    }
    match(
        program.steps[i], [&](const Nest& nest) { NestEvaluator(nest, buffers, dims).run(); },
        [&](const Call& call) { run_call(program, call, buffers, dims, evaluation.depot); },
        [&](const Control& control) { run_control(program, control, buffers, dims, evaluation); });
    for (const BufferId id : used[i]) {
      if (--uses_left[id] == 0 && is_intermediate(id)) buffers[id] = Tensor();
    }
  }

  std::vector<Tensor> outputs;
  for (int i = 0; i < length(program.outputs); ++i) {
    outputs.push_back(
        reshaped(buffers[program.outputs[i]], program.signature.outputs[i].shape, dims));
  }
  return outputs;
}

}  // namespace

std::vector<Tensor> evaluate(const Program& program, std::span<const Tensor> inputs,
                             std::span<const std::int64_t> dims, const Poll& poll) {
  const DefaultFloatModes modes;
  Evaluation evaluation{poll};
  std::vector<Tensor> outputs = run_program(program, inputs, dims, evaluation);
  for (const auto& [k, port] : program.signature.deposited)
    outputs[k] = evaluation.depot.release(*outputs[k].data<std::int64_t>());
  return outputs;
}

std::vector<Scalar> evaluate(const Formula& formula, std::span<const Scalar> arguments) {
  std::vector<Scalar> values(formula.body.size());
  run_formula(formula.body, arguments, values);
  return mapped(formula.results, [&](NodeId id) { return values[id]; });
}

}  // namespace tilefold::structured
