// Branches and loops.

#include "graph/control.h"

#include "formats/onnx/ops/table.h"
#include "graph/bodies.h"
#include "graph/composites/arithmetic.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::onnx {
namespace {

/// A loop that carries a sequence is unrolled, up to this many trips.
constexpr std::int64_t kMaxUnrolledTrips = 4096;

Value as_truth(Value condition) {
  if (condition.type() != DType::Bool)
    condition.graph().fail("the condition must be bool, not {}", name(condition.type()));
  return as_scalar(condition, "the condition");
}

bool is_true(const Tensor& truth) { return *truth.data<std::uint8_t>() != 0; }

bool is_known_true(Value truth) {
  const std::optional<Tensor> known = known_contents(truth);
  return known && is_true(*known);
}

/// The tensors of all the items, in order.
Values flattened(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (const auto* value = std::get_if<Value>(&item)) values.push_back(*value);
    if (const auto* list = std::get_if<Values>(&item))
      values.insert(values.end(), list->begin(), list->end());
  }
  return values;
}

/// `items`, with `values` in place of their tensors.
Items refilled(Items items, const Values& values) {
  auto next = values.begin();
  for (Item& item : items) {
    if (auto* value = std::get_if<Value>(&item)) *value = *next++;
    if (auto* list = std::get_if<Values>(&item)) {
      for (Value& element : *list) element = *next++;
    }
  }
  return items;
}

/// The items without their tensors.
Items outline(const Items& items) { return refilled(items, Values(flattened(items).size())); }

Items import_if(Call& call) {
  const Value condition = as_truth(call.input(0));
  const Subgraph &then = call.subgraph("then_branch"), &otherwise = call.subgraph("else_branch");
  std::optional<Items> form;
  const auto build = [&](const Subgraph& branch) {
    const Items results = call.run(branch, {});
    // Sequences of different lengths leave no choice but to specialise.
    if (form && *form != outline(results)) constant_contents(condition);
    form = outline(results);
    return flattened(results);
  };
  const Values results =
      graph::branch(condition, [&] { return build(then); }, [&] { return build(otherwise); });
  return refilled(*form, results);
}

/// The outputs of a Loop's or a Scan's body beyond the first `others`.
int stacked_count(const Call& call, const Subgraph& body, int others) {
  if (length(body.outputs) < others) {
    call.graph().fail("the body must give at least {} values, but gives {}", others,
                      body.outputs.size());
  }
  return length(body.outputs) - others;
}

class LoopImporter {
 public:
  explicit LoopImporter(Call& call)
      : call_(call),
        graph_(call.graph()),
        body_(call.subgraph("body")),
        yes_(constant(graph_, Scalar::from_int(DType::Bool, 1))),
        most_(call.optional_input(0)),
        condition_(call.optional_input(1)),
        initial_(call.items_from(2)),
        stacked_(stacked_count(call, body_, 1 + length(initial_))) {
    if (most_) most_ = as_scalar(*most_, "the trip count");
    if (most_ && most_->type() != DType::Int64)
      graph_.fail("the trip count must be int64, not {}", name(most_->type()));
    // A loop with neither could never end, so it takes the body's word.
    if (!most_ && !condition_) condition_ = yes_;
    if (condition_) condition_ = as_truth(*condition_);
  }

  Items import() {
    const auto is_tensor = [](const Item& item) { return std::holds_alternative<Value>(item); };
    if (!std::ranges::all_of(initial_, is_tensor)) return unrolled();
    return as_items(may_break() ? conditional() : counted());
  }

 private:
  /// The trip's number or the condition, which a body may declare as a vector of one element.
  Value as_declared(int position, Value scalar) const {
    const auto& inputs = call_.required<std::shared_ptr<const GraphProto>>("body")->inputs;
    if (position >= length(inputs) || !inputs[position].declaration.shape) return scalar;
    return with_trailing_axes(scalar, length(*inputs[position].declaration.shape));
  }

  /// The condition for going on, and then the rest.
  Items trip(Value number, Items carried) {
    carried.insert(carried.begin(), {as_declared(0, number), as_declared(1, yes_)});
    return call_.run(body_, carried);
  }

  bool may_break() {
    if (!most_ || !condition_) return !most_;
    bool always_goes_on = false;
    // Within a draft, the condition's work and rules do not bind a call without trips.
    graph::draft(graph_, [&] {
      const std::optional<Item> found =
          call_.run_for(body_, 0, {std::nullopt, as_declared(1, yes_)});
      always_goes_on = found && is_known_true(as_truth(call_.tensor(*found)));
      return Values();
    });
    return !always_goes_on;
  }

  /// For a loop that cannot break.
  Size trip_count() const {
    const Value none = like(*most_, 0), count = maximum(*most_, none);
    const bool starts = !condition_ || is_known_true(*condition_);
    return measure(starts ? count : where(*condition_, count, none), "a count cannot be negative");
  }

  Values counted() {
    return counted_loop(graph_, trip_count(), flattened(initial_), stacked_,
                        [&](const Size& number, const Values& carried) {
                          const Values all =
                              call_.tensors(trip(size_value(graph_, number), as_items(carried)));
                          return Values(all.begin() + 1, all.end());
                        });
  }

  /// It carries the condition and the trip's number too.
  Values conditional() {
    const auto is_allowed = [&](Value truth, Value number) {
      return most_ ? graph::elementwise(ScalarOp::And, {truth, less(number, *most_)}) : truth;
    };
    const Value zero = size_value(graph_, 0);
    Values state = flattened(initial_);
    state.insert(state.begin(), {is_allowed(*condition_, zero), zero});
    const Values last = conditional_loop(state, stacked_, [&](const Values& carried) {
      const Value number = carried[1], next = number + like(number, 1);
      Values results = call_.tensors(trip(number, Items(carried.begin() + 2, carried.end())));
      results[0] = is_allowed(as_truth(results[0]), next);
      results.insert(results.begin() + 1, next);
      return results;
    });
    return {last.begin() + 2, last.end()};
  }

  Items unrolled() {
    if (may_break())
      graph_.fail("a loop that carries a sequence or an optional must have no way to end early");
    const std::int64_t count = fixed_count();
    Items results = initial_;
    std::vector<Values> stacks(stacked_);
    for (std::int64_t number = 0; number < count; ++number) {
      const Items all = trip(size_value(graph_, number), results);
      std::copy_n(all.begin() + 1, results.size(), results.begin());
      for (int k = 0; k < stacked_; ++k)
        stacks[k].push_back(unsqueeze(call_.tensor(all.end()[k - stacked_]), {0}));
    }
    for (const Values& stack : stacks) {
      if (stack.empty())
        graph_.fail("an unrolled loop without trips has no shapes for its outputs");
      results.emplace_back(concat(stack, 0));
    }
    return results;
  }

  std::int64_t fixed_count() const {
    if (condition_ && !is_true(constant_contents(*condition_))) return 0;
    const std::int64_t count = integer_contents(*most_)[0];
    if (count > kMaxUnrolledTrips) {
      graph_.fail("a loop that carries a sequence has {} trips, and the limit is {}", count,
                  kMaxUnrolledTrips);
    }
    return count;
  }

  Call& call_;
  graph::Graph& graph_;
  const Subgraph& body_;
  Value yes_;
  std::optional<Value> most_, condition_;
  Items initial_;
  int stacked_;
};

/// A list with an entry for each of `count` tensors. All are 0 by default.
Integers one_for_each(Call& call, std::string_view attribute, int count) {
  const Integers list = call.optional<Integers>(attribute).value_or(Integers(count));
  if (length(list) != count) {
    call.graph().fail("attribute \"{}\" must have {} entries, but has {}", attribute, count,
                      list.size());
  }
  return list;
}

std::vector<bool> directions(Call& call, std::string_view attribute, int count) {
  return mapped(one_for_each(call, attribute, count), [&](std::int64_t direction) {
    if (direction != 0 && direction != 1)
      call.graph().fail("attribute \"{}\" must hold 0 or 1, but has {}", attribute, direction);
    return direction == 1;
  });
}

/// What all versions of Scan have.
struct ScanParts {
  ScanParts(Call& call, int first_input)
      : body(call.subgraph("body")), initial(call.tensors(call.items_from(first_input))) {
    const std::int64_t count = call.positive("num_scan_inputs");
    if (count > length(initial))
      call.graph().fail("there are {} inputs to scan, but only {} in all", count, initial.size());
    sequences.assign(initial.end() - count, initial.end());
    initial.resize(initial.size() - count);
    stacked = stacked_count(call, body, length(initial));
  }

  const Subgraph& body;
  Values initial, sequences;
  int stacked = 0;
};

Values scan_forwards(Call& call, const ScanParts& scan) {
  return scan_loop(scan.initial, scan.sequences, scan.stacked, [&](const Values& arguments) {
    return call.tensors(call.run(scan.body, as_items(arguments)));
  });
}

/// The first version has a batch on axis 0 of everything, and perhaps a length for each member.
/// Beyond that length, the stacked outputs are 0.
Values import_batched_scan(Call& call) {
  graph::Graph& graph = call.graph();
  const ScanParts whole(call, 1);
  const int states = length(whole.initial), count = length(whole.sequences);
  const std::vector<bool> is_reversed = directions(call, "directions", count);
  Values members = whole.initial;
  for (const Value sequence : whole.sequences) {
    require_rank_at_least(sequence, 2, "a scanned input");
    require_equal(graph, sequence.size(1), whole.sequences[0].size(1),
                  "the scanned axes must be equally long");
    members.push_back(sequence);
  }
  const Size longest = whole.sequences[0].size(1);
  const std::optional<Value> lengths = call.optional_input(0);
  if (lengths) require_rank(*lengths, 1, "the tensor of lengths");
  if (lengths) members.push_back(checked_indices(*lengths, longest + 1, false));
  return scan_loop({}, members, states + whole.stacked, [&](const Values& member) {
    const Size used = lengths ? size_contents(member.back())[0] : longest;
    ScanParts one = whole;
    std::copy_n(member.begin(), states, one.initial.begin());
    for (int k = 0; k < count; ++k) {
      one.sequences[k] = slice(member[states + k], 0, 0, used);
      if (is_reversed[k]) one.sequences[k] = reverse(one.sequences[k], 0);
    }
    Values results = scan_forwards(call, one);
    for (Value& result : std::span(results).subspan(states)) {
      Shape after(result.rank());
      after[0] = longest - used;
      result = pad(result, Shape(result.rank()), after, like(result, 0));
    }
    return results;
  });
}

Values import_scan(Call& call) {
  if (call.opset() < 9) return import_batched_scan(call);
  ScanParts scan(call, 0);
  const int count = length(scan.sequences);
  const Integers input_axes = one_for_each(call, "scan_input_axes", count),
                 output_axes = one_for_each(call, "scan_output_axes", scan.stacked);
  const std::vector<bool> reverses_input = directions(call, "scan_input_directions", count),
                          reverses_output =
                              directions(call, "scan_output_directions", scan.stacked);
  for (int k = 0; k < count; ++k) {
    Value& sequence = scan.sequences[k];
    sequence = move_axis(sequence, normalize_axis(call.graph(), input_axes[k], sequence.rank()), 0);
    if (reverses_input[k]) sequence = reverse(sequence, 0);
  }
  Values results = scan_forwards(call, scan);
  for (int k = 0; k < scan.stacked; ++k) {
    Value& result = results[scan.initial.size() + k];
    if (reverses_output[k]) result = reverse(result, 0);
    result = move_axis(result, 0, normalize_axis(call.graph(), output_axes[k], result.rank()));
  }
  return results;
}

}  // namespace

Family control_ops() {
  return {"Control flow",
          {
              {"If", 1, import_if},
              {"Loop", 1, [](Call& call) { return LoopImporter(call).import(); }},
              {"Scan", 8, import_scan},
          }};
}

}  // namespace tilefold::onnx
