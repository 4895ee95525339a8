// Branches and loops. A body is first built among the graph's own nodes, where it can use any of
// them and fold with them, and is then copied out.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/building.h"
#include "graph/lowering.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold::graph {
namespace {

/// A body that is still the graph's nodes from `first` on.
struct Draft {
  NodeId first = 0;
  Values results;
  std::vector<Check> checks;
  bool can_run = true;
};

std::vector<NodeId> ids(const Values& values) {
  return mapped(values, [](Value value) { return value.id(); });
}

Port port_of(Value value) { return {"", value.type(), value.shape()}; }

/// Does `work`, whose rules bind only the calls that run the body.
void within(Graph& graph, Draft& body, const std::function<void()>& work) {
  const std::string origin = graph.origin();
  graph.facts().enter_body(std::move(body.checks));
  try {
    work();
  } catch (const Unreachable&) {
    body.can_run = false;
    body.results.clear();
  }
  body.checks = graph.facts().leave_body();
  graph.set_origin(origin);
}

Draft draft(Graph& graph, const std::function<Values()>& build) {
  if (graph.facts().open_bodies() == kMaxNesting) {
    graph.fail("branches and loops are nested deeper than the limit of {}", kMaxNesting);
  }
  Draft body{graph.size()};
  within(graph, body, [&] { body.results = build(); });
  graph.retire(body.first);
  return body;
}

/// For a body that runs whenever its op does, and cannot.
[[noreturn]] void fail_like(Graph& graph, const Draft& body) {
  const Check& check = body.checks.back();
  graph.facts().require(check.relation, check.left, check.right, check.rule, check.subjects);
  throw InternalError("a body cannot run, but its checks can hold");
}

/// The condition's value, if that is known.
std::optional<bool> check_condition(Value condition) {
  Graph& graph = condition.graph();
  if (condition.type() != DType::Bool) {
    graph.fail("the condition must be bool, not {}", name(condition.type()));
  }
  graph.facts().require(Relation::Equal, product(condition.shape()), 1,
                        graph.rule("the condition must have one element"));
  const std::optional<Tensor> known = known_contents(condition);
  if (!known) return std::nullopt;
  return *known->data<std::uint8_t>() != 0;
}

void require_results(Graph& graph, Draft& body, const std::vector<Port>& wanted,
                     std::string_view rule) {
  if (!body.can_run) return;
  if (body.results.size() != wanted.size()) {
    graph.fail("{}, but there are {} and {} values", rule, wanted.size(), body.results.size());
  }
  Facts& facts = graph.facts();
  const auto text = [&](const Port& port) {
    return fmt::format("{}{}", name(port.type), to_string(port.shape, facts.dim_names()));
  };
  const auto may_be_equal = [&](const Size& a, const Size& b) {
    return !facts.refutes({Relation::Equal, a, b});
  };
  for (int k = 0; k < length(wanted) && body.can_run; ++k) {
    const Port given = port_of(body.results[k]);
    const Shape& shape = wanted[k].shape;
    if (given.type != wanted[k].type || !std::ranges::equal(shape, given.shape, may_be_equal)) {
      graph.fail("{}, but value {} is {} and {}", rule, k, text(wanted[k]), text(given));
    }
    within(graph, body, [&] {
      for (int axis = 0; axis < length(shape); ++axis) {
        facts.require(Relation::Equal, shape[axis], given.shape[axis],
                      graph.rule(fmt::format("{} (axis {} of value {})", rule, axis, k)));
      }
    });
  }
}

/// The types and shapes of an if's results. `other` is yet to be compared with them.
std::vector<Port> ports_of_if(Graph& graph, const Draft& leader, const Draft& other) {
  std::vector<Port> ports = mapped(leader.results, port_of);
  if (leader.checks.empty()) return ports;
  for (int k = 0; k < length(ports); ++k) {
    Shape& shape = ports[k].shape;
    const bool has_partner = k < length(other.results) && other.results[k].rank() == length(shape);
    for (int axis = 0; axis < length(shape); ++axis) {
      const Size partner = has_partner ? other.results[k].size(axis) : shape[axis];
      if (partner == shape[axis] && (partner.constant() || partner.symbol())) continue;
      shape[axis] =
          graph.facts().add_choice({leader.checks, shape[axis], partner},
                                   graph.rule(fmt::format("axis {} of result {}", axis, k)));
    }
  }
  return ports;
}

/// Copies drafts out of the graph. What they use from outside becomes their inputs, save for work
/// on constants: each body has a copy of that, so that it is done once and can be packed.
class Outliner {
 public:
  /// The inputs start with `leading`. Each of `unchanged` is a Carried that no iteration changes.
  Outliner(const Graph& graph, std::vector<NodeId> leading, std::unordered_set<NodeId> unchanged)
      : graph_(graph), inputs_(std::move(leading)), unchanged_(std::move(unchanged)) {}

  /// Each body takes the inputs of both.
  std::array<std::shared_ptr<const Body>, 2> outline(const Draft& first, const Draft& second) {
    std::unordered_set<NodeId> taken(inputs_.begin(), inputs_.end());
    for (const Draft* draft : {&first, &second}) {
      for (const NodeId id : used_by(*draft)) {
        if (is_outside(*draft, id) && taken.insert(id).second) inputs_.push_back(id);
      }
    }
    return {copy(first), copy(second)};
  }

  const std::vector<NodeId>& inputs() const { return inputs_; }

 private:
  bool is_outside(const Draft& draft, NodeId id) const {
    return id < draft.first && !graph_[id].is_fixed && !unchanged_.contains(id);
  }

  std::vector<NodeId> used_by(const Draft& draft) const {
    return dependencies(graph_, ids(draft.results),
                        [&](NodeId id) { return is_outside(draft, id); });
  }

  std::shared_ptr<const Body> copy(const Draft& draft) const {
    Body body{.checks = draft.checks};
    std::unordered_map<NodeId, NodeId> renamed;
    for (const NodeId id : inputs_) {
      renamed[id] = length(body.nodes);
      const Node& outer = graph_[id];
      body.nodes.push_back({op::Input{renamed[id]}, {}, outer.type, outer.shape, outer.origin});
    }
    for (const NodeId id : used_by(draft)) {
      if (!renamed.try_emplace(id, length(body.nodes)).second) continue;
      Node& node = body.nodes.emplace_back(graph_[id]);
      for (NodeId& operand : node.operands) operand = renamed.at(operand);
      if (unchanged_.contains(id)) node.op = op::Reshape{};
    }
    body.results = mapped(draft.results, [&](Value result) { return renamed.at(result.id()); });
    return std::make_shared<const Body>(std::move(body));
  }

  const Graph& graph_;
  std::vector<NodeId> inputs_;
  std::unordered_set<NodeId> unchanged_;
};

Values add_control(Graph& graph, const op::Control& control, std::vector<NodeId> operands) {
  Values values;
  for (const Port& result : control.results) {
    Node node = values.empty() ? Node{control, operands}
                               : Node{op::Result{length(values)}, {values[0].id()}};
    node.type = result.type;
    node.shape = result.shape;
    values.push_back(graph.intern(std::move(node)));
  }
  return values;
}

/// The positions at which `a` and `b` differ, or all of `a`'s if `b` is empty.
std::vector<int> differences(const Values& a, const Values& b) {
  std::vector<int> positions;
  for (int k = 0; k < length(a); ++k) {
    if (b.empty() || a[k] != b[k]) positions.push_back(k);
  }
  return positions;
}

template <typename T>
std::vector<T> picked(const std::vector<T>& items, const std::vector<int>& positions) {
  return items.empty() ? items : mapped(positions, [&](int k) { return items[k]; });
}

/// `values`, with `others` at `positions`.
Values replaced(Values values, const std::vector<int>& positions, const Values& others) {
  for (int k = 0; k < length(positions); ++k) values[positions[k]] = others[k];
  return values;
}

}  // namespace

Values if_else(Value condition, const std::function<Values()>& then,
               const std::function<Values()>& otherwise) {
  Graph& graph = condition.graph();
  if (const std::optional<bool> known = check_condition(condition)) {
    return *known ? then() : otherwise();
  }
  Draft yes = draft(graph, then), no = draft(graph, otherwise);
  if (!yes.can_run && !no.can_run) fail_like(graph, yes);
  // The shapes of a branch without checks hold in every call.
  const bool yes_leads = !no.can_run || (yes.can_run && yes.checks.size() <= no.checks.size());
  const Draft &leader = yes_leads ? yes : no, &other = yes_leads ? no : yes;
  const std::vector<Port> ports = ports_of_if(graph, leader, other);
  for (Draft* branch : {&yes, &no}) {
    require_results(graph, *branch, ports, "the branches must give equal types and shapes");
  }
  const Values results = leader.results;

  // What both give comes from outside, and so need not pass through.
  const std::vector<int> changed = differences(results, other.results);
  yes.results = picked(yes.results, changed);
  no.results = picked(no.results, changed);
  Outliner outliner(graph, {condition.id()}, {});
  const op::Control control{Flow::If, outliner.outline(yes, no), picked(ports, changed)};
  return replaced(results, changed, add_control(graph, control, outliner.inputs()));
}

Values loop(const Values& initial, const std::function<Value(const Values&)>& condition,
            const std::function<Values(const Values&)>& body) {
  if (initial.empty()) return {};
  Graph& graph = initial[0].graph();
  const Values carried = mapped(initial, [&](Value value) {
    return graph.intern({op::Carried{graph.size()}, {value.id()}, value.type(), value.shape()});
  });
  std::optional<bool> known;
  const Draft test = draft(graph, [&] {
    const Value holds = condition(carried);
    known = check_condition(holds);
    return Values{holds};
  });
  if (!test.can_run) fail_like(graph, test);
  if (known == false) return initial;
  Draft step = draft(graph, [&] { return body(carried); });
  const std::vector<Port> ports = mapped(initial, port_of);
  require_results(graph, step, ports, "carried values must keep their types and shapes");

  // What no iteration changes is used from outside, so weights stay constants.
  std::vector<int> changed = differences(carried, step.results);
  std::erase_if(changed, [&](int k) { return step.can_run && step.results[k] == initial[k]; });
  step.results = picked(step.results, changed);
  std::unordered_set<NodeId> unchanged;
  for (const Value value : carried) unchanged.insert(value.id());
  for (const int k : changed) unchanged.erase(carried[k].id());
  Outliner outliner(graph, ids(picked(carried, changed)), std::move(unchanged));
  const op::Control control{Flow::Loop, outliner.outline(test, step), picked(ports, changed)};
  std::vector<NodeId> operands = outliner.inputs();
  std::ranges::copy(ids(picked(initial, changed)), operands.begin());
  return replaced(initial, changed, add_control(graph, control, std::move(operands)));
}

BufferId lower(const op::Control& op, const Node& node, Lowering& lowering) {
  structured::Program& program = lowering.program();
  structured::Control control{
      .flow = op.flow, .inputs = lowering.operands(node), .origin = lowering.origin(node)};
  for (int k = 0; k < length(op.bodies); ++k) {
    control.bodies[k] = append(program.bodies, lower(lowering.graph(), *op.bodies[k]));
  }
  for (const Port& result : op.results) {
    const Shape shape = lowering.graph().facts().simplify(result.shape);
    control.outputs.push_back({lowering.add_buffer(result.type, shape), shape});
  }
  program.steps.emplace_back(control);
  return control.outputs[0].buffer;
}

BufferId lower(const op::Carried&, const Node&, Lowering&) {
  throw InternalError("a carried value is used outside its loop");
}

}  // namespace tilefold::graph
