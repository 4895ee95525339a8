#include <ranges>
#include <unordered_set>

#include "formats/onnx/ops/table.h"
#include "formats/onnx/read.h"
#include "graph/composites/shapes.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/overloaded.h"

namespace tilefold::onnx {
namespace {

/// What some outputs of a graph depend on.
struct Needs {
  std::vector<const Node*> nodes;  ///< in order
  std::unordered_set<ValueId> values;
};

Needs needs_of(const Subgraph& graph, const std::vector<int>& outputs) {
  Needs needs;
  for (const int output : outputs) needs.values.insert(graph.outputs[output]);
  const auto is_needed = [&](ValueId id) { return id != kAbsent && needs.values.contains(id); };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needs.nodes.push_back(&node);
    for (const auto* ids : {&node.inputs, &node.captures})
      needs.values.insert(ids->begin(), ids->end());
  }
  std::ranges::reverse(needs.nodes);
  return needs;
}

/// Counts the unsupported ops in `node` and the graphs within it.
void count_unsupported(const Node& node, std::map<std::string, int>& counts) {
  const OpName& op = node.proto->op;
  const Opset opset = node.opset;
  const OpImporter* importer = find_importer(op);
  if (importer != nullptr && op.domain.empty()) {
    if (opset <= 0) fail("the model does not say which opset it uses; it may be cut short");
    if (opset > kNewestOpset) {
      fail("opset {} is unsupported: the newest that tilefold knows is {}", opset, kNewestOpset);
    }
    if (opset < importer->first_opset) {
      ++counts[fmt::format("{} before opset {}", op.type, importer->first_opset)];
    }
  } else if (importer == nullptr) {
    ++counts[full_name(op)];
  }
  for (const auto& [name, graph] : node.subgraphs) {
    for (const Node* inner : needs_of(graph, graph::axis_range(0, length(graph.outputs))).nodes)
      count_unsupported(*inner, counts);
  }
}

class Importer : public SubgraphImporter {
 public:
  Importer(const Definition& definition, graph::Graph& graph)
      : definition_(definition), graph_(graph), items_(definition.value_count) {}

  std::optional<Items> import(const Subgraph& subgraph, const Arguments& arguments,
                              const std::vector<int>& outputs) override {
    const Needs needs = needs_of(subgraph, outputs);
    for (int k = 0; k < length(arguments); ++k) {
      const ValueId id = subgraph.inputs[k];
      const bool has_default = &subgraph == &definition_;
      if (!arguments[k] && !has_default && needs.values.contains(id)) return std::nullopt;
      items_[id] = arguments[k];
    }
    const std::string origin = graph_.origin();
    for (const Node* node : needs.nodes) add_node(*node);
    Items results = mapped(outputs, [&](int output) { return item(subgraph.outputs[output]); });
    graph_.set_origin(origin);
    return results;
  }

 private:
  void add_node(const Node& node) {
    // A body that is built again for each level around it need not add to the graph's nodes.
    if (++imported_ > kMaxNodes)
      fail("the model expands to more than the limit of {} nodes", kMaxNodes);
    graph_.set_origin(describe(node));
    const auto argument = [&](ValueId id) {
      return id == kAbsent ? std::nullopt : std::optional(item(id));
    };
    Call call(graph_, node, mapped(node.inputs, argument), *this);
    const Items results = run(find_importer(node.proto->op), call);
    call.check_all_used();
    for (int k = 0; k < length(node.outputs); ++k) {
      if (node.outputs[k] == kAbsent) continue;
      if (k >= length(results)) graph_.fail("output {} is unsupported", k);
      items_[node.outputs[k]] = results[k];
    }
  }

  /// Initialisers enter the graph at their first use.
  Item item(ValueId id) {
    if (!items_[id]) {
      const NamedTensor& initializer = *definition_.initializers.at(id);
      if (const auto* unsupported = std::get_if<Unsupported>(&initializer.contents)) {
        fail("initialiser \"{}\": {} is unsupported", initializer.name, unsupported->what);
      }
      items_[id] = constant(graph_, std::get<Tensor>(initializer.contents));
    }
    return *items_[id];
  }

  Items run(const OpImporter* importer, Call& call) const {
    try {
      return match(
          importer->import, [&](Value (*import)(Call&)) { return Items{import(call)}; },
          [&](Values (*import)(Call&)) { return as_items(import(call)); },
          [&](Items (*import)(Call&)) { return import(call); });
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      // Size arithmetic and allocation fail without knowing the node.
      if (std::string_view(error.what()).starts_with("node \"")) throw;
      graph_.fail(error.what());
    }
  }

  const Definition& definition_;
  graph::Graph& graph_;
  std::vector<std::optional<Item>> items_;
  int imported_ = 0;
};

}  // namespace

void check_ops(const Definition& definition, const std::vector<int>& outputs) {
  std::map<std::string, int> counts;
  for (const Node* node : needs_of(definition, outputs).nodes) count_unsupported(*node, counts);
  if (counts.empty()) return;
  fail("{}; in Python, fallback=True runs them in ONNX Runtime", formats::list_unsupported(counts));
}

std::vector<Value> build(const Definition& definition, graph::Graph& graph,
                         const formats::InputValues& inputs, const std::vector<int>& outputs) {
  const Items results =
      *Importer(definition, graph).import(definition, {inputs.begin(), inputs.end()}, outputs);
  return mapped(graph::axis_range(0, length(outputs)), [&](int k) {
    if (const auto* value = std::get_if<Value>(&results[k])) return *value;
    fail("output \"{}\": {} is unsupported",
         definition.proto->graph.outputs[outputs[k]].declaration.name, kind_of(results[k]));
  });
}

}  // namespace tilefold::onnx
