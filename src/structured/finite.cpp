#include "structured/finite.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "structured/custom_reducer.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::structured {
namespace {

ScalarOp without_nan_handling(ScalarOp op) {
  using enum ScalarOp;
  if (op == Min || op == MinNumber) return MinFinite;
  return op == Max || op == MaxNumber ? MaxFinite : op;
}

/// The half type that a reducer's elements were widened from, or that its result is narrowed to.
std::optional<DType> half_type(const Body& body, const Node& reducer) {
  const std::span<const NodeId> source = operands_of(body, reducer.operands[0], ScalarOp::Cast);
  if (!source.empty() && is_half(body[source[0]].type)) return body[source[0]].type;
  const auto narrows_result = [&](const Node& node) {
    return is_half(node.type) && node.operands.size() == 1 &&
           std::holds_alternative<Part>(body[node.operands[0]].op);
  };
  const auto found = std::ranges::find_if(body, narrows_result);
  return found == body.end() ? std::nullopt : std::optional(found->type);
}

bool is_nan(Scalar value) { return std::isnan(value.as_double()); }

bool spells_nan(const Node& node) {
  if (const auto* reducer = std::get_if<Reducer>(&node.op); reducer && reducer->custom) {
    return std::ranges::any_of(reducer->custom->identity, is_nan) ||
           std::ranges::any_of(reducer->custom->combine.body, spells_nan);
  }
  const auto* value = std::get_if<Scalar>(&node.op);
  return value && is_nan(*value);
}

void drop_nan_handling(Body& body) {
  body.change_ops([&](Node& node) {
    auto* op = std::get_if<ScalarOp>(&node.op);
    if (op && is_float(node.type)) *op = without_nan_handling(*op);
    auto* reducer = std::get_if<Reducer>(&node.op);
    if (reducer && reducer->custom) {
      CustomReducer custom = *reducer->custom;
      drop_nan_handling(custom.combine.body);
      reducer->custom = std::make_shared<const CustomReducer>(std::move(custom));
    } else if (reducer && is_float(node.type) && !rounds(*reducer, node.type)) {
      reducer->nan = NanMode::Absent;
      reducer->widened_from = half_type(body, node);
    }
  });
}

bool has_reducer(const Nest& nest) {
  return std::ranges::any_of(
      nest.body, [](const Node& node) { return std::holds_alternative<Reducer>(node.op); });
}

/// The user's word does not cover a NaN that the program spells out, such as the padding of a pool
/// that ignores NaN. It is followed as far as the reducer that takes it in.
void visit(Nest& nest, std::set<BufferId>& with_nan) {
  const bool meets_nan = std::ranges::any_of(nest.body, [&](const Node& node) {
    const auto* load = std::get_if<Load>(&node.op);
    return load ? with_nan.contains(load->access.buffer) : spells_nan(node);
  });
  if (!meets_nan) {
    drop_nan_handling(nest.body);
  } else if (!has_reducer(nest)) {
    for (const Store& store : nest.stores) with_nan.insert(store.access.buffer);
  }
}

void visit(Program& program, std::set<BufferId> with_nan) {
  const auto visit_bodies = [&](const Control& control) {
    for (const int id : control.bodies) {
      Program& body = program.bodies[id];
      std::set<BufferId> passed;
      for (int k = 0; k < length(body.inputs); ++k) {
        if (with_nan.contains(control.inputs[k].buffer)) passed.insert(body.inputs[k]);
      }
      visit(body, std::move(passed));
    }
  };
  for (Step& step : program.steps) {
    match(step, [&](Nest& nest) { visit(nest, with_nan); }, [](const Call&) {}, visit_bodies);
  }
}

}  // namespace

void assume_finite(Program& program) { visit(program, {}); }

}  // namespace tilefold::structured
