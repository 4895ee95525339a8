#include "formats/traced/recording.h"

#include <algorithm>
#include <utility>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold::traced {
namespace {

void require_unused(const std::string& name, const std::vector<formats::Declaration>& all) {
  if (std::ranges::find(all, name, &formats::Declaration::name) != all.end()) {
    fail("the name {:?} is used twice", name);
  }
}

/// Does `work`, for which a graph that is being recorded cannot be built again.
template <typename Work>
auto for_all_calls(graph::Graph& graph, Work&& work) {
  try {
    return work();
  } catch (const graph::NeedsSpecialization& needs) {
    if (needs.contents.empty()) graph.fail("the expression for a size has grown too long");
    graph.fail("a size cannot depend on the elements of {:?}; pass it as a plain integer",
               needs.contents.front());
  } catch (const Unreachable&) {
    fail("{}, but no sizes can meet that", graph.facts().leave_body().back().rule);
  }
}

}  // namespace

Id Recording::add_input(std::string name, DType type, std::vector<formats::Dimension> shape) {
  require_unused(name, script_.inputs);
  graph_.set_origin(fmt::format("input \"{}\"", name));
  for (const auto& [size, size_name] : shape) {
    if (size.value_or(0) < 0) graph_.fail("a size cannot be negative, but one is {}", *size);
  }
  const formats::Declaration input{std::move(name), type, std::move(shape)};
  const Value value = graph_.add_input(input.name, type, declared_shape(input, graph_.facts()));
  script_.inputs.push_back(input);
  return script_.main.arguments.emplace_back(define({value}).front());
}

Ids Recording::add(std::string_view op, Ids operands, Attributes attributes, std::string origin,
                   const std::vector<Body>& bodies) {
  require_usable(operands, origin);
  Instruction instruction{&find_builder(op), std::move(operands), std::move(attributes),
                          std::move(origin), std::vector<Region>(bodies.size())};
  const auto body = [&](int k, const Values& arguments) {
    return record(bodies.at(k), arguments, instruction.bodies[k]);
  };
  try {
    instruction.results =
        define(for_all_calls(graph_, [&] { return apply(instruction, graph_, values_, body); }));
  } catch (...) {
    // The graph may have been left inside a body.
    is_broken_ = is_broken_ || !bodies.empty() || current_ != &script_.main;
    throw;
  }
  return current_->instructions.emplace_back(std::move(instruction)).results;
}

void Recording::add_output(std::string name, Id id) {
  require_usable({id}, fmt::format("output {:?}", name));
  require_unused(name, script_.outputs);
  script_.outputs.push_back({std::move(name), values_[id].type()});
  script_.main.results.push_back(id);
}

Size Recording::size_of_inputs(Id id, std::span<const std::int64_t> dims, std::string origin) {
  require_usable({id}, origin);
  graph_.set_origin(std::move(origin));
  Size size = for_all_calls(graph_, [&] { return size_contents(values_[id]).front(); });
  for (const Symbol symbol : symbols(size)) {
    if (symbol.id >= length(dims)) graph_.fail("this size is not known until the function runs");
  }
  const Facts& facts = graph_.facts();
  std::vector<std::int64_t> all(dims.begin(), dims.end());
  all.resize(facts.dim_names().size());
  facts.choose(all);
  if (const Check* failure = facts.first_failure(all)) throw Error(facts.explain(*failure, all));
  return size;
}

const Script& Recording::finished_script() const {
  graph_.tile_scopes().require_all_used();
  return script_;
}

Ids Recording::define(const Values& values) {
  is_out_of_scope_.resize(values_.size() + values.size());
  script_.id_count += length(values);
  return mapped(values, [&](Value value) { return append(values_, value); });
}

void Recording::require_usable(const Ids& ids, const std::string& origin) const {
  if (is_broken_) fail("{}: tracing cannot go on after an error inside a body", origin);
  if (std::ranges::any_of(ids, [&](Id id) { return is_out_of_scope_.at(id); })) {
    fail("{}: a value that a body made is used outside it; return it from the body", origin);
  }
}

Values Recording::record(const Body& body, const Values& arguments, Region& region) {
  const Id first = script_.id_count;
  const std::string origin = graph_.origin();
  Region* outer = std::exchange(current_, &region);
  region = {define(arguments)};
  region.results = body(region.arguments);
  require_usable(region.results, origin);
  current_ = outer;
  std::fill(is_out_of_scope_.begin() + first, is_out_of_scope_.end(), true);
  return mapped(region.results, [&](Id id) { return values_[id]; });
}

}  // namespace tilefold::traced
