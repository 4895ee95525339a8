#include "formats/traced/script.h"

#include <memory>
#include <utility>

#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::traced {
namespace {

Values replay(const Region& region, const Values& arguments, graph::Graph& graph, Values& values) {
  const auto define = [&](const Ids& ids, const Values& given) {
    for (int k = 0; k < length(ids); ++k) values[ids[k]] = given.at(k);
  };
  define(region.arguments, arguments);
  for (const Instruction& instruction : region.instructions) {
    define(instruction.results, apply(instruction, graph, values, [&](int k, const Values& given) {
             return replay(instruction.bodies.at(k), given, graph, values);
           }));
  }
  return mapped(region.results, [&](Id id) { return values[id]; });
}

}  // namespace

Values apply(const Instruction& instruction, graph::Graph& graph, const Values& values,
             std::function<Values(int, const Values&)> body) {
  graph.set_origin(instruction.origin);
  Call call{graph, mapped(instruction.operands, [&](Id id) { return values[id]; }),
            instruction.attributes, [&](int k, const Values& arguments) {
              Values results = body(k, arguments);
              graph.set_origin(instruction.origin);
              return results;
            }};
  return match(
      instruction.op->build, [&](Value (*build)(Call&)) { return Values{build(call)}; },
      [&](Values (*build)(Call&)) { return build(call); });
}

formats::Model to_model(Script script) {
  const auto shared = std::make_shared<const Script>(std::move(script));
  const auto build = [shared](graph::Graph& graph, const formats::InputValues& inputs,
                              const std::vector<int>& outputs) {
    Values values(shared->id_count);
    const Values all = replay(
        shared->main, mapped(inputs, [](const auto& input) { return *input; }), graph, values);
    return mapped(outputs, [&](int output) { return all[output]; });
  };
  return {shared->inputs, shared->outputs, [](const std::vector<int>&) {}, build};
}

}  // namespace tilefold::traced
