#include "formats/linalg/print.h"

#include <fmt/format.h>

#include <set>

#include "formats/linalg/nests.h"
#include "formats/linalg/scalars.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::linalg {
namespace {

using structured::Call;
using structured::Nest;
using structured::Program;

void refuse_routines(const Program& program) {
  std::set<int> origins;
  for (const structured::Step& step : program.steps) {
    const auto* call = std::get_if<Call>(&step);
    if (call && !std::holds_alternative<CheckIndices>(call->routine)) origins.insert(call->origin);
  }
  if (origins.empty()) return;
  fail("Linalg has no form for a top-k, a scan or a scatter, so it cannot express {}",
       listed(origins, [&](int origin) { return program.origins[origin]; }));
}

Value holds(Block& block, const Condition& condition) {
  const auto& [relation, left, right] = condition;
  if (relation == Relation::AtMost) return block.compare("sle", left, right);
  if (relation == Relation::Divisible) {
    return apply(block, ScalarOp::And,
                 {block.compare("sgt", right, 0), block.compare("eq", floor_mod(left, right), 0)});
  }
  Value is_equal = block.compare("eq", left, right);
  if (relation == Relation::Equal) return is_equal;
  const Value has_one =
      apply(block, ScalarOp::Or, {block.compare("eq", left, 1), block.compare("eq", right, 1)});
  return apply(block, ScalarOp::Or, {is_equal, has_one});
}

/// Where a call gives a Dim symbol its value.
struct Place {
  int input = 0, axis = 0;
};

std::vector<Place> places_of_dims(const Program& program) {
  std::vector<Place> places(program.facts.dim_names().size());
  for (int input = 0; input < length(program.inputs); ++input) {
    const Shape& shape = program.signature.inputs[input].shape;
    for (int axis = 0; axis < length(shape); ++axis) {
      if (const auto symbol = shape[axis].symbol()) places[symbol->id] = {input, axis};
    }
  }
  return places;
}

void print_size_checks(Block& block, const Program& program, const std::vector<Place>& places) {
  // The user's own names may repeat.
  const std::vector<std::string> names = mapped(places, [&](Place place) {
    return fmt::format("dim({}, {})", program.signature.inputs[place.input].name, place.axis);
  });
  for (const Check& check : program.facts.checks()) {
    const std::string rule = check.confidence == Confidence::Certain
                                 ? check.rule
                                 : "this function was lowered for other sizes";
    block.assert_that(holds(block, check),
                      fmt::format("{}: expected {}", rule, to_string(check, names)));
  }
}

void print_index_check(Block& block, Buffers& buffers, const Call& call,
                       const std::string& origin) {
  const Shape& shape = call.inputs[0].shape;
  const Value size = only_element(block, buffers.tensor(call.inputs[1].buffer, {}));
  Generic generic(block, parallel_axes(shape));
  Block& body = generic.body();
  Value index = generic.read(at_each_point(buffers.tensor(call.inputs[0].buffer, shape)));
  index = cast(body, index, DType::Int64);
  if (std::get<CheckIndices>(call.routine).wrap_negative) {
    const Value is_negative = compare(body, "slt", index, body.constant(DType::Int64, 0));
    index = select(body, is_negative, apply(body, ScalarOp::Add, {index, size}), index);
  }
  body.assert_that(compare(body, "ult", index, size), origin + ": an index is out of range");
  generic.add_output(empty(block, DType::Int64, shape));
  buffers.set(call.outputs[0].buffer, generic.finish({index}).front());
}

void print_steps(Block& block, Buffers& buffers, const Program& program) {
  for (const structured::Step& step : program.steps) {
    match(
        step,
        [&](const Nest& nest) {
          block.announce(program.origins[nest.origins.front()]);
          print_nest(block, buffers, nest);
        },
        [&](const Call& call) {
          block.announce(program.origins[call.origin]);
          print_index_check(block, buffers, call, program.origins[call.origin]);
        },
        [&](const structured::Control& control) {
          fail("a branch or a loop cannot be printed as Linalg: {}",
               program.origins[control.origin]);
        });
  }
}

std::string print_port(const Port& port) {
  return fmt::format("{} {{tilefold.name = {}}}", tensor_type(port.type, port.shape),
                     string_literal(port.name));
}

}  // namespace

std::string print(const Program& program) {
  refuse_routines(program);
  const auto& [inputs, outputs] = program.signature;
  std::vector<TensorValue> arguments;
  std::vector<std::string> parameters;
  for (const Port& port : inputs) {
    arguments.push_back({fmt::format("%arg{}", arguments.size()), port.type, port.shape});
    parameters.push_back(arguments.back().name + ": " + print_port(port));
  }

  const std::vector<Place> places = places_of_dims(program);
  Block block([&](Block& function, Symbol dim) {
    const auto [input, axis] = places[dim.id];
    return function.define("tensor.dim {}, {} : {}", arguments[input].name, function.index(axis),
                           type_of(arguments[input]));
  });
  print_size_checks(block, program, places);
  Buffers buffers(program, block);
  for (int i = 0; i < length(inputs); ++i) {
    buffers.set(program.inputs[i],
                cast(block, arguments[i], program.facts.simplify(inputs[i].shape)));
  }
  print_steps(block, buffers, program);
  std::vector<TensorValue> results;
  for (int i = 0; i < length(outputs); ++i) {
    block.announce(fmt::format("output {:?}", outputs[i].name));
    results.push_back(buffers.tensor(program.outputs[i], outputs[i].shape));
  }
  block.announce("");
  block.add("return " + names_and_types(results));
  return fmt::format("func.func @main({})\n    -> ({}) {}\n", listed(parameters),
                     listed(outputs, print_port), block.region());
}

}  // namespace tilefold::linalg
