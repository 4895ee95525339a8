#include <algorithm>

#include "structured/program.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::structured {
namespace {

bool is_id(int id, int count) { return id >= 0 && id < count; }

bool is_writable(const Buffer& buffer) {
  return buffer.role == Buffer::Role::Intermediate || buffer.role == Buffer::Role::Output;
}

bool has_only_dims(const Size& size) {
  return !uses(size, Symbol::Kind::Axis) && !uses(size, Symbol::Kind::Node);
}

class NestVerifier {
 public:
  NestVerifier(const Nest& nest, const std::vector<Buffer>& buffers)
      : nest_(nest), buffers_(buffers), stages_(nest.body.size()) {}

  void run() {
    for (const Axis& axis : nest_.axes) expect(has_only_dims(axis.extent), "an extent varies");
    for (const Store& store : nest_.stores) stored_.push_back(store.access.buffer);
    std::ranges::sort(stored_);
    for (current_ = 0; current_ < nest_.body.size(); ++current_) check_node(nest_.body[current_]);
    for (const Store& store : nest_.stores) check_store(store);
  }

 private:
  /// What a value depends on, which decides when it can be computed.
  struct Stage {
    bool in_sweep = false;
    bool after_sweep = false;
  };

  void expect(bool holds, std::string_view problem) const {
    if (holds) return;
    const std::string place =
        is_id(current_, nest_.body.size()) ? fmt::format(" at %{}", current_) : "";
    throw InternalError(fmt::format("{}{} in\n{}", problem, place, to_string(nest_)));
  }

  DType type_of(NodeId id) const { return nest_.body[id].type; }
  bool is_reducer(NodeId id) const { return std::holds_alternative<Reducer>(nest_.body[id].op); }

  void use_value(NodeId id, Stage& stage) const {
    expect(is_id(id, current_), "an operand is not an earlier node");
    expect(!is_reducer(id), "a reducer is used as a value");
    stage.in_sweep |= stages_[id].in_sweep;
    stage.after_sweep |= stages_[id].after_sweep;
  }

  void use_index(const Size& index, Stage& stage) const {
    for (const Symbol symbol : symbols(index)) {
      if (symbol.kind == Symbol::Kind::Axis) {
        expect(is_id(symbol.id, length(nest_.axes)), "an index uses an unknown axis");
        stage.in_sweep |= nest_.axes[symbol.id].reduced;
      } else if (symbol.kind == Symbol::Kind::Node) {
        use_value(symbol.id, stage);
        expect(is_integer(type_of(symbol.id)), "an index uses a node that is no integer");
        expect(current_ == nest_.body.size() || contains(nest_.body[current_].operands, symbol.id),
               "an index uses a node that is not an operand");
      }
    }
  }

  void use_access(const Access& access, DType type, Stage& stage) const {
    expect(is_id(access.buffer, length(buffers_)), "an access names an unknown buffer");
    expect(buffers_[access.buffer].type == type, "an access does not have its buffer's type");
    for (const Dimension& dimension : access.dims) {
      expect(has_only_dims(dimension.size), "an access has a size that varies");
      use_index(dimension.index, stage);
    }
  }

  void check_scalar_op(ScalarOp op, const Node& node) const {
    expect(length(node.operands) == info(op).arity, "an op has the wrong number of operands");
    const DType type = type_of(node.operands.back());
    expect(accepts(op, type), "an op does not take its operands' type");
    for (int i = 0; i < length(node.operands); ++i) {
      const bool is_condition = op == ScalarOp::Select && i == 0;
      expect(type_of(node.operands[i]) == (is_condition ? DType::Bool : type),
             "an operand has the wrong type");
    }
    if (op == ScalarOp::Bitcast) {
      expect(size_of(type) == size_of(node.type), "a bitcast changes the width");
    } else if (op == ScalarOp::Narrow) {
      expect(type == DType::Float32 && is_half(node.type), "a narrow is not float32 to a half");
    } else if (op != ScalarOp::Cast) {
      expect(node.type == (is_comparison(op) ? DType::Bool : type), "a result has the wrong type");
    }
  }

  void check_reducer(const Reducer& reducer, const Node& node, Stage stage) const {
    expect(length(node.operands) == state_parts(reducer), "a reducer lacks an operand for a part");
    expect(!stage.after_sweep, "a reducer depends on the result of a reducer");
    expect(!is_half(type_of(node.operands[0])), "a reducer's state has a half type");
  }

  void check_part(Part part, const Node& node) const {
    expect(node.operands.size() == 1 && is_id(node.operands[0], current_) &&
               is_reducer(node.operands[0]),
           "a part is not of a reducer");
    const NodeIds& state = nest_.body[node.operands[0]].operands;
    expect(is_id(part.position, length(state)) && type_of(state[part.position]) == node.type,
           "a part does not match its reducer's state");
  }

  void check_node(const Node& node) {
    Stage& stage = stages_[current_];
    const auto use_predicate = [&](const Predicate& predicate) {
      for (const Size& index : predicate) use_index(index, stage);
    };
    if (!std::holds_alternative<Part>(node.op)) {
      for (const NodeId operand : node.operands) use_value(operand, stage);
    }
    match(
        node.op,
        [&](Scalar constant) { expect(constant.type == node.type, "a constant's type is wrong"); },
        [&](Argument) { expect(false, "a nest has an argument"); },
        [&](const Index& index) {
          expect(is_integer(node.type), "an index is no integer");
          use_index(index.value, stage);
        },
        [&](const Holds& holds) {
          expect(node.type == DType::Bool, "a predicate is no bool");
          use_predicate(holds.predicate);
        },
        [&](const Load& load) {
          use_access(load.access, node.type, stage);
          use_predicate(load.predicate);
          expect(!std::ranges::binary_search(stored_, load.access.buffer),
                 "a buffer is both loaded and stored");
        },
        [&](ScalarOp op) { check_scalar_op(op, node); },
        [&](const Reducer& reducer) { check_reducer(reducer, node, stage); },
        [&](Part part) {
          check_part(part, node);
          stage.after_sweep = true;
        });
  }

  void check_store(const Store& store) const {
    Stage stage;
    use_value(store.value, stage);
    use_access(store.access, type_of(store.value), stage);
    expect(is_writable(buffers_[store.access.buffer]), "a store writes an input or a constant");

    const bool in_sweep = happens_in_sweep(nest_, store);
    expect(!in_sweep || !stage.after_sweep, "a store in the sweep needs the sweep's result");
    expect(in_sweep || !stage.in_sweep, "a store after the sweep depends on a reduced axis");
    for (int axis = 0; axis < length(nest_.axes); ++axis) {
      const Axis& along = nest_.axes[axis];
      if ((along.reduced && !in_sweep) || along.extent == 0 || along.extent == 1) continue;
      const auto moves = [&](const Dimension& dimension) {
        return dimension.size == 0 || uses(dimension.index, Symbol::axis(axis));
      };
      expect(std::ranges::any_of(store.access.dims, moves), "a store writes an element twice");
    }
  }

  const Nest& nest_;
  const std::vector<Buffer>& buffers_;
  std::vector<Stage> stages_;
  std::vector<BufferId> stored_;
  NodeId current_ = -1;  ///< past the last node while stores are checked
};

void verify_ports(const Program& program, const std::vector<BufferId>& ids,
                  const std::vector<Port>& ports, Buffer::Role role) {
  ensure(ids.size() == ports.size(), "a program's buffers do not match its signature");
  std::vector<bool> seen(program.buffers.size());
  for (int i = 0; i < length(ids); ++i) {
    ensure(is_id(ids[i], length(program.buffers)) && !seen[ids[i]],
           "an input or output has no buffer of its own");
    seen[ids[i]] = true;
    const Buffer& buffer = program.buffers[ids[i]];
    ensure(buffer.role == role && buffer.type == ports[i].type,
           "an input's or output's buffer has the wrong role or type");
  }
}

/// For a Call or a Control.
void verify_call(const auto& call, const Program& program) {
  ensure(is_id(call.origin, length(program.origins)), "a call has an unknown origin");
  for (const View& view : call.inputs) {
    ensure(is_id(view.buffer, length(program.buffers)), "a call reads an unknown buffer");
  }
  for (const View& view : call.outputs) {
    ensure(is_id(view.buffer, length(program.buffers)) && is_writable(program.buffers[view.buffer]),
           "a call writes what is no intermediate or output");
  }
}

void verify_control(const Control& control, const Program& program) {
  verify_call(control, program);
  const auto types = [&](const std::vector<View>& views) {
    return mapped(views, [&](const View& view) { return program.buffers[view.buffer].type; });
  };
  const std::vector<DType> inputs = types(control.inputs), outputs = types(control.outputs);
  const std::vector condition{DType::Bool};
  const bool is_loop = control.flow == Flow::Loop;
  const bool has_scope = control.flow == Flow::For || control.flow == Flow::With;
  ensure(length(control.bodies) == (has_scope ? 1 : 2) &&
             has_scope == is_id(control.scope.dim, length(program.facts.dim_names())) &&
             control.scope.axes.size() <= outputs.size(),
         "a branch or a loop has the wrong bodies or scope");
  std::vector<DType> leading(outputs.begin(), outputs.end() - length(control.scope.axes));
  if (control.flow == Flow::If) leading = condition;
  if (control.flow == Flow::With) leading = {DType::Int64};
  ensure(!outputs.empty() && std::ranges::mismatch(leading, inputs).in1 == leading.end(),
         "a branch lacks its condition, or a loop its carried values");
  for (int k = 0; k < length(control.bodies); ++k) {
    ensure(is_id(control.bodies[k], length(program.bodies)), "a body is unknown");
    const Program& body = program.bodies[control.bodies[k]];
    if (body.outputs.empty() && !body.facts.checks().empty()) continue;
    const std::vector<DType>& results = is_loop && k == 0 ? condition : outputs;
    ensure(std::ranges::equal(body.signature.inputs, inputs, {}, &Port::type) &&
               std::ranges::equal(body.signature.outputs, results, {}, &Port::type),
           "a body does not match its step");
    verify(body);
  }
}

/// Every buffer that has elements is written before it is read, and not after.
void verify_order(const Program& program) {
  std::vector<bool> written(program.buffers.size());
  std::vector<bool> read(program.buffers.size());
  const auto expect_ready = [&](BufferId id) {
    const Buffer& buffer = program.buffers[id];
    if (is_writable(buffer) && !written[id] && program.facts.simplify(buffer.count) != 0) {
      throw InternalError(fmt::format("b{} is used but has not been written", id));
    }
  };
  for (const Step& step : program.steps) {
    for (const BufferId id : buffers_read(step)) {
      expect_ready(id);
      read[id] = true;
    }
    for (const BufferId id : buffers_written(step)) {
      if (read[id]) throw InternalError(fmt::format("b{} is written after it is read", id));
      written[id] = true;
    }
  }
  for (const BufferId id : program.outputs) expect_ready(id);
}

}  // namespace

void verify(const Nest& nest, const std::vector<Buffer>& buffers) {
  NestVerifier(nest, buffers).run();
}

void verify(const Program& program) {
  verify_ports(program, program.inputs, program.signature.inputs, Buffer::Role::Input);
  verify_ports(program, program.outputs, program.signature.outputs, Buffer::Role::Output);
  for (const Buffer& buffer : program.buffers) {
    ensure(has_only_dims(buffer.count), "a buffer's count varies");
    ensure(buffer.role != Buffer::Role::Constant ||
               (buffer.constant.type() == buffer.type && buffer.count == buffer.constant.count()),
           "a constant does not match its buffer");
  }
  for (const Step& step : program.steps) {
    match(
        step,
        [&](const Nest& nest) {
          verify(nest, program.buffers);
          for (const int origin : nest.origins) {
            ensure(is_id(origin, length(program.origins)), "a nest has an unknown origin");
          }
        },
        [&](const Call& call) { verify_call(call, program); },
        [&](const Control& control) { verify_control(control, program); });
  }
  verify_order(program);
}

}  // namespace tilefold::structured
