#include "formats/linalg/nests.h"

#include "formats/linalg/borders.h"
#include "formats/linalg/reducers.h"
#include "formats/linalg/scalars.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::linalg {
namespace {

using structured::Body;
using structured::Load;
using structured::Nest;
using structured::Node;
using structured::NodeId;
using structured::Part;
using structured::Reducer;

constexpr std::int64_t kLongestRunningTotal = 1024;

/// Prints nodes of a nest into the body of one linalg.generic.
class BodyPrinter {
 public:
  /// `state` is the result of the nest's reducer, once it has run.
  BodyPrinter(Block& block, Buffers& buffers, const Body& nodes, std::vector<Axis> axes,
              std::vector<TensorValue> state = {})
      : buffers_(buffers),
        nodes_(nodes),
        state_(std::move(state)),
        values_(nodes.size()),
        generic_(block, std::move(axes), [this](NodeId id) { return values_[id]; }) {}

  Generic& generic() { return generic_; }

  /// Prints `root` and what it still lacks.
  Value value(NodeId root) {
    std::vector<bool> needed(root + 1);
    needed[root] = true;
    for (NodeId id = root; id >= 0; --id) {
      if (!needed[id] || std::holds_alternative<Part>(nodes_[id].op)) continue;
      for (const NodeId operand : nodes_[id].operands) needed[operand] = true;
    }
    for (NodeId id = 0; id <= root; ++id) {
      if (needed[id] && values_[id].name.empty()) values_[id] = print(nodes_[id]);
    }
    return values_[root];
  }

 private:
  Value print(const Node& node) {
    Block& body = generic_.body();
    return match(
        node.op, [&](Scalar constant) { return body.constant(constant); },
        [&](const structured::Index& index) { return body.integer(index.value, node.type); },
        [&](const structured::Holds& holds) { return print(holds.predicate); },
        [&](const Load& load) {
          const Element element = buffers_.element(load.access);
          if (load.predicate.empty()) return generic_.read(element);
          return generic_.read_if(print(load.predicate), element);
        },
        [&](ScalarOp) { return print_op(body, node, values_); },
        [&](Part part) {
          return cast(body, generic_.read(at_each_point(state_[part.position])), node.type);
        },
        [](const auto&) -> Value { throw InternalError("a node has no value of its own"); });
  }

  Value print(const structured::Predicate& predicate) {
    Block& body = generic_.body();
    Value all = body.compare("sge", predicate.front(), 0);
    for (const Size& condition : std::span(predicate).subspan(1)) {
      all = apply(body, ScalarOp::And, {all, body.compare("sge", condition, 0)});
    }
    return all;
  }

  Buffers& buffers_;
  const Body& nodes_;
  std::vector<TensorValue> state_;
  std::vector<Value> values_;
  Generic generic_;
};

/// The operand of a node that is a Cast or a Narrow; any other node itself.
NodeId before_conversion(const Body& body, NodeId id) {
  const auto* op = std::get_if<ScalarOp>(&body[id].op);
  return op && (*op == ScalarOp::Cast || *op == ScalarOp::Narrow) ? body[id].operands[0] : id;
}

/// Linalg adds in order, so a long float32 sum would drift, and at last stop growing. A contraction
/// is left as it is, in the form that MLIR's transformations know.
bool needs_float64(const Body& body, const Node& node, DType result, const Size& count) {
  const Reducer::Kind kind = std::get<Reducer>(node.op).kind;
  const bool is_contraction = std::holds_alternative<ScalarOp>(body[node.operands[0]].op);
  return (kind == Reducer::Kind::Sum || kind == Reducer::Kind::SumApart) &&
         result == DType::Float32 && !is_contraction && !is_at_most(count, kLongestRunningTotal);
}

/// The final state of the nest's reducer, if it has one. Where the result allows it, the state has
/// the result's types at once, and no epilogue follows.
std::vector<TensorValue> print_sweep(Block& block, Buffers& buffers, const Nest& nest) {
  const Body& body = nest.body;
  const auto found = std::ranges::find_if(
      body, [](const Node& node) { return std::holds_alternative<Reducer>(node.op); });
  if (found == body.end()) return {};
  const Node& node = *found;
  const auto& reducer = std::get<Reducer>(node.op);
  const DType type = body[nest.stores.front().value].type;

  BodyPrinter sweep(block, buffers, body, nest.axes);
  const NodeId narrow = before_conversion(body, node.operands[0]);
  const bool stays_half =
      selects_element(reducer) && node.type == DType::Float32 && is_half(body[narrow].type);
  std::vector next{sweep.value(stays_half ? narrow : node.operands[0])};
  for (const NodeId part : std::span(node.operands).subspan(1)) {
    next.push_back(has_index(reducer) ? sweep.generic().body().integer(body.as_index(part), type)
                                      : sweep.value(part));
  }
  if (needs_float64(body, node, type, sweep.generic().reduced_count())) {
    for (Value& term : next) term = cast(sweep.generic().body(), term, DType::Float64);
  }
  return reduce(block, sweep.generic(), reducer, next);
}

/// What a nest stores, as a tensor of `shape`, the extents of its kept axes.
TensorValue print_result(Block& block, Buffers& buffers, const Body& body, NodeId result,
                         const Shape& shape, const std::vector<TensorValue>& state) {
  const DType type = body[result].type;
  const auto* part = std::get_if<Part>(&body[before_conversion(body, result)].op);
  if (part && state[part->position].type == type) return state[part->position];
  const auto* index = std::get_if<structured::Index>(&body[result].op);
  if (index && !varies(index->value))
    return filled(block, block.integer(index->value, type), shape);
  if (auto tensor = print_borders(block, buffers, body, result, shape)) return *tensor;
  BodyPrinter map(block, buffers, body, parallel_axes(shape), state);
  return map.generic().finish_map(map.value(result));
}

std::optional<View> as_view(Buffers& buffers, const Node& stored, const Shape& shape) {
  const auto* load = std::get_if<Load>(&stored.op);
  if (load == nullptr || !load->predicate.empty()) return std::nullopt;
  Element source = buffers.element(load->access);
  return is_strided(source) ? std::optional(View{shape, std::move(source)}) : std::nullopt;
}

/// The box of its buffer that a nest's store fills.
std::vector<Range> stored_box(const Nest& nest) {
  std::vector<Range> box;
  for (const structured::Dimension& dim : nest.stores.front().access.dims) {
    const int axis = length(box);
    box.push_back({dim.index - Symbol::axis(axis), nest.axes[axis].extent});
    ensure(!varies(box.back().start), "a store does not follow its nest's axes");
  }
  return box;
}

}  // namespace

void print_nest(Block& block, Buffers& buffers, const Nest& nest) {
  const std::vector<Range> box = stored_box(nest);
  if (contains(counts(box), 0)) return;
  const std::vector<TensorValue> state = print_sweep(block, buffers, nest);
  for (const auto& [access, value] : nest.stores) {
    const Shape shape = shape_of(access);
    if (box != whole_ranges(shape)) {
      const TensorValue part = print_result(block, buffers, nest.body, value, counts(box), state);
      buffers.set(access.buffer,
                  insert_slice(block, part, buffers.tensor(access.buffer, shape), box));
    } else if (std::optional<View> view = as_view(buffers, nest.body[value], shape)) {
      buffers.set(access.buffer, std::move(*view));
    } else {
      buffers.set(access.buffer, print_result(block, buffers, nest.body, value, shape, state));
    }
  }
}

}  // namespace tilefold::linalg
