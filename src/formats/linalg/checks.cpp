#include "formats/linalg/checks.h"

#include "formats/linalg/scalars.h"

namespace tilefold::linalg {
namespace {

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

}  // namespace

void print_size_checks(Block& block, const Facts& facts, std::span<const std::string> dim_names) {
  for (const Check& check : facts.checks()) {
    const std::string rule = check.confidence == Confidence::Certain
                                 ? check.rule
                                 : "this function was lowered for other sizes";
    block.assert_that(holds(block, check),
                      fmt::format("{}: expected {}", rule, to_string(check, dim_names)));
  }
}

std::string print_choice(Block& block, const Choice& choice) {
  std::string size = block.index(max(choice.then, 0));
  const std::string otherwise = block.index(max(choice.otherwise, 0));
  for (const Check& check : choice.checks)
    size = block.choose(holds(block, check), size, otherwise);
  return size;
}

void print_index_check(Block& block, Buffers& buffers, const structured::Call& call,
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

}  // namespace tilefold::linalg
