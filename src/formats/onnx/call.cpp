#include "formats/onnx/call.h"

#include <array>

#include "support/containers.h"

namespace tilefold::onnx {
namespace {

std::string_view kind(const Attribute& attribute) {
  static constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kKinds{
      "unsupported",        "an integer",       "a float", "a string",   "a tensor",
      "a list of integers", "a list of floats", "a graph", "a reference"};
  return kKinds[attribute.index()];
}

}  // namespace

Call::Call(graph::Graph& graph, const Node& node, std::vector<std::optional<Value>> inputs)
    : graph_(graph), node_(node), inputs_(std::move(inputs)), used_inputs_(inputs_.size()) {}

bool Call::has_output(int position) const {
  return position < output_count() && node_.outputs[position] != kAbsent;
}

Value Call::input(int position) {
  const std::optional<Value> value = optional_input(position);
  if (!value) graph_.fail("input {} is missing", position);
  return *value;
}

std::optional<Value> Call::optional_input(int position) {
  if (position >= length(inputs_)) return std::nullopt;
  used_inputs_[position] = true;
  return inputs_[position];
}

std::vector<Value> Call::inputs() {
  std::vector<Value> values{input(0)};
  for (int position = 1; position < length(inputs_); ++position) values.push_back(input(position));
  return values;
}

std::int64_t Call::integer(std::string_view name, std::int64_t otherwise) {
  return optional<std::int64_t>(name).value_or(otherwise);
}

std::int64_t Call::positive(std::string_view name, std::optional<std::int64_t> otherwise) {
  const std::int64_t value = otherwise ? integer(name, *otherwise) : required<std::int64_t>(name);
  if (value < 1) graph_.fail("attribute \"{}\" must be positive, but is {}", name, value);
  return value;
}

bool Call::flag(std::string_view name, bool otherwise) {
  const std::int64_t value = integer(name, otherwise ? 1 : 0);
  if (value < 0 || value > 1)
    graph_.fail("attribute \"{}\" must be 0 or 1, but is {}", name, value);
  return value == 1;
}

double Call::real(std::string_view name, float otherwise) {
  return optional<float>(name).value_or(otherwise);
}

int Call::axis(int rank, std::int64_t otherwise) {
  return normalize_axis(graph_, integer("axis", otherwise), rank);
}

DType Call::type(std::string_view name, std::optional<DType> otherwise) {
  if (otherwise && find(name) == nullptr) return *otherwise;
  const auto type = element_type(required<std::int64_t>(name));
  if (const auto* unsupported = std::get_if<Unsupported>(&type)) {
    graph_.fail("attribute \"{}\": {} is unsupported", name, unsupported->what);
  }
  return std::get<DType>(type);
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> given = optional<std::string>(name);
  if (!given) return *choices.begin();
  std::string known;
  for (const std::string_view choice : choices) {
    if (choice == *given) return choice;
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", choice);
  }
  graph_.fail("attribute \"{}\" must be one of {}, but is \"{}\"", name, known, *given);
}

std::optional<Integers> Call::integers(std::string_view name, int position, Opset moved) {
  if (opset() < moved) return optional<Integers>(name);
  const std::optional<Value> value = optional_input(position);
  if (!value) return std::nullopt;
  return integer_contents(*value);
}

std::optional<Shape> Call::sizes(std::string_view name, int position, Opset moved) {
  if (opset() < moved) {
    if (const auto list = optional<Integers>(name)) return Shape(list->begin(), list->end());
  } else if (const std::optional<Value> value = optional_input(position)) {
    return size_contents(*value);
  }
  return std::nullopt;
}

void Call::check_all_used() const {
  for (const auto& [name, attribute] : node_.attributes) {
    if (!used_attributes_.contains(name)) {
      graph_.fail("attribute \"{}\" is unsupported at opset {}", name, opset());
    }
  }
  for (int position = 0; position < length(inputs_); ++position) {
    if (inputs_[position] && !used_inputs_[position]) {
      graph_.fail("the op takes no input {} at opset {}", position, opset());
    }
  }
}

const Attribute* Call::find(std::string_view name) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return nullptr;
  used_attributes_.insert(found->first);
  return found->second;
}

void Call::fail_on_kind(std::string_view name, const Attribute& expected,
                        const Attribute& found) const {
  if (const auto* unsupported = std::get_if<Unsupported>(&found)) {
    graph_.fail("attribute \"{}\": {} is unsupported", name, unsupported->what);
  }
  graph_.fail("attribute \"{}\" must be {}, but is {}", name, kind(expected), kind(found));
}

}  // namespace tilefold::onnx
