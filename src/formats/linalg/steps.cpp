#include "formats/linalg/steps.h"

#include "formats/linalg/checks.h"
#include "formats/linalg/nests.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::linalg {
namespace {

using structured::Control;
using structured::Program;
using Tensors = std::vector<TensorValue>;

/// Prints a branch or a loop as one op of the scf dialect.
class ControlPrinter {
 public:
  ControlPrinter(Block& block, const Program& program, const Control& control,
                 std::span<const std::string> dim_names)
      : block_(block), program_(program), control_(control), dim_names_(dim_names) {}

  void print(Buffers& buffers) {
    for (const auto& [id, shape] : control_.inputs) inputs_.push_back(buffers.tensor(id, shape));
    for (const auto& [id, shape] : control_.outputs) {
      results_.push_back({"", program_.buffers[id].type, shape});
    }
    const std::vector<std::string> names = block_.add(print_op(), length(results_));
    for (int k = 0; k < length(results_); ++k) {
      results_[k].name = names[k];
      buffers.set(control_.outputs[k].buffer, results_[k]);
    }
  }

 private:
  std::string print_op() const {
    switch (control_.flow) {
      case Flow::If: return print_if();
      case Flow::Loop: return print_while();
      case Flow::For: return print_for();
      default: return print_with();
    }
  }

  int carried_count() const { return length(results_) - length(control_.scope.axes); }

  Tensors print_body(Block& block, int body, const Tensors& inputs) const {
    return print_steps(block, program_.bodies[control_.bodies[body]], inputs, dim_names_);
  }

  /// Prints a body whose outputs have the types of the op's results.
  void print_yielding(Block& block, int body, const Tensors& inputs) const {
    const Tensors outputs = print_body(block, body, inputs);
    Tensors yielded;
    for (const auto& [name, type, shape] : results_) {
      yielded.push_back(outputs.empty() ? empty(block, type, shape)
                                        : cast(block, outputs[yielded.size()], shape));
    }
    block.add("scf.yield " + names_and_types(yielded));
  }

  std::string print_if() const {
    const Value condition = only_element(block_, inputs_.front());
    Block then(&block_), otherwise(&block_);
    print_yielding(then, 0, inputs_);
    print_yielding(otherwise, 1, inputs_);
    return fmt::format("scf.if {} -> ({}) {} else {}", condition.name, listed(results_, type_of),
                       then.region(), otherwise.region());
  }

  /// The inputs as a region of the loop sees them: the carried ones are its own arguments.
  Tensors carried_inputs() const {
    Tensors inputs = inputs_;
    for (int k = 0; k < carried_count(); ++k) inputs[k].name = block_.fresh_name("carried");
    return inputs;
  }

  std::string print_while() const {
    const Tensors tested = carried_inputs(), stepped = carried_inputs();
    const Tensors passed(tested.begin(), tested.begin() + length(results_));
    std::vector<std::string> starts, arguments;
    for (int k = 0; k < length(results_); ++k) {
      starts.push_back(fmt::format("{} = {}", tested[k].name, inputs_[k].name));
      arguments.push_back(fmt::format("{}: {}", stepped[k].name, type_of(stepped[k])));
    }
    Block test(&block_), step(&block_);
    const Tensors outcome = print_body(test, 0, tested);
    const Value goes_on =
        outcome.empty() ? test.constant(DType::Bool, 0) : only_element(test, outcome.front());
    test.add(fmt::format("scf.condition({}) {}", goes_on.name, names_and_types(passed)));
    print_yielding(step, 1, stepped);
    return fmt::format("scf.while ({0}) : ({1}) -> ({1}) {2} do {3}", listed(starts),
                       listed(results_, type_of), test.region(), step.region(arguments));
  }

  /// An assembled output is carried too, and each trip inserts its block.
  std::string print_for() const {
    const Scope& scope = control_.scope;
    const Tensors inputs = carried_inputs();
    Tensors state = results_;
    std::vector<std::string> starts;
    for (int k = 0; k < length(state); ++k) {
      const bool is_carried = k < carried_count();
      state[k].name = is_carried ? inputs[k].name : block_.fresh_name("assembled");
      const TensorValue start =
          is_carried ? inputs_[k] : empty(block_, state[k].type, state[k].shape);
      starts.push_back(fmt::format("{} = {}", state[k].name, start.name));
    }
    const std::string offset = block_.fresh_name("offset");
    Block trip(&block_, scope.dim, offset);
    const Tensors outputs = print_body(trip, 0, inputs);
    for (int k = 0; k < length(outputs); ++k) {
      if (k < carried_count()) {
        state[k] = cast(trip, outputs[k], state[k].shape);
        continue;
      }
      const int axis = scope.axes[k - carried_count()];
      std::vector<Range> ranges = whole_ranges(state[k].shape);
      ranges[axis] = {Symbol::dim(scope.dim), outputs[k].shape[axis]};
      state[k] = insert_slice(trip, cast(trip, outputs[k], counts(ranges)), state[k], ranges);
    }
    trip.add("scf.yield " + names_and_types(state));
    const auto bounds = mapped(Shape{0, scope.stop, scope.step},
                               [&](const Size& size) { return block_.index(size); });
    return fmt::format("scf.for {} = {} to {} step {} iter_args({}) -> ({}) {}", offset, bounds[0],
                       bounds[1], bounds[2], listed(starts), listed(results_, type_of),
                       trip.region());
  }

  std::string print_with() const {
    const Value size = only_element(block_, inputs_.front());
    Block body(&block_, control_.scope.dim,
               block_.define("arith.index_cast {} : i64 to index", size.name));
    print_yielding(body, 0, inputs_);
    return fmt::format("scf.execute_region -> ({}) {}", listed(results_, type_of), body.region());
  }

  Block& block_;
  const Program& program_;
  const Control& control_;
  std::span<const std::string> dim_names_;
  Tensors inputs_, results_;
};

}  // namespace

Tensors print_steps(Block& block, const Program& program, const Tensors& inputs,
                    std::span<const std::string> dim_names) {
  print_size_checks(block, program.facts, dim_names);
  Buffers buffers(program, block);
  for (int i = 0; i < length(program.inputs); ++i) {
    const Shape known = program.facts.simplify(inputs[i].shape);
    buffers.set(program.inputs[i], cast(block, inputs[i], known));
  }
  for (const structured::Step& step : program.steps) {
    const std::string& origin = program.origins[match(
        step, [](const structured::Nest& nest) { return nest.origins.front(); },
        [](const auto& other) { return other.origin; })];
    block.announce(origin);
    match(
        step, [&](const structured::Nest& nest) { print_nest(block, buffers, nest); },
        [&](const structured::Call& call) { print_index_check(block, buffers, call, origin); },
        [&](const Control& control) {
          ControlPrinter(block, program, control, dim_names).print(buffers);
        });
  }
  block.announce("results");
  Tensors outputs;
  for (int i = 0; i < length(program.outputs); ++i) {
    outputs.push_back(buffers.tensor(program.outputs[i], program.signature.outputs[i].shape));
  }
  block.announce("");
  return outputs;
}

}  // namespace tilefold::linalg
