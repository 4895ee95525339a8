#include "formats/tosa/call.h"

#include <fmt/format.h>

#include <array>

#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

/// By MLIR's rules, an attribute with another dialect's prefix does not change what an op computes.
bool is_discardable(std::string_view name) {
  return name.find('.') != std::string_view::npos && !name.starts_with("tosa.");
}

}  // namespace

Call::Call(Importer& importer, const mlir::Operation& op)
    : importer_(importer),
      op_(op),
      used_operands_(op.operands.size()),
      used_regions_(op.regions.size()) {
  for (const mlir::NamedAttribute& named : op.attributes) {
    const auto* fields = std::get_if<mlir::Dictionary>(&named.attribute.value);
    if (fields != nullptr && named.name == "quantization_info") {
      for (const mlir::NamedAttribute& field : *fields) attributes_.push_back(&field);
    } else if (!is_discardable(named.name)) {
      attributes_.push_back(&named);
    }
  }
  used_attributes_.resize(attributes_.size());
}

Value Call::operand(int position) {
  const std::optional<Value> value = optional_operand(position);
  if (!value) graph().fail("operand {} is missing", position);
  return *value;
}

std::optional<Value> Call::optional_operand(int position) {
  if (position == kNoOperand || position >= length(op_.operands)) return std::nullopt;
  used_operands_[position] = true;
  return importer_.value(op_.operands[position]);
}

std::vector<Value> Call::operands() {
  return mapped(graph::axis_range(0, length(op_.operands)), [&](int k) { return operand(k); });
}

const mlir::Type& Call::result() const {
  if (op_.results.empty()) graph().fail("the result is missing");
  return importer_.type(op_.results[0]);
}

std::span<const mlir::Region> Call::regions(int count) {
  if (count > length(op_.regions)) graph().fail("region {} is missing", op_.regions.size());
  std::fill_n(used_regions_.begin(), count, true);
  return op_.regions;
}

std::vector<Value> Call::import_region(int position, std::span<const Value> arguments) {
  return importer_.import(op_.regions[position], arguments);
}

std::vector<Value> Call::import_callee() {
  find("callee");
  return importer_.import_callee(op_, operands());
}

const mlir::Attribute* Call::find(std::string_view name) {
  for (int k = 0; k < length(attributes_); ++k) {
    if (attributes_[k]->name != name) continue;
    used_attributes_[k] = true;
    return &attributes_[k]->attribute;
  }
  return nullptr;
}

bool Call::flag(std::string_view name, std::optional<bool> otherwise) {
  if (otherwise && find(name) == nullptr) return *otherwise;
  const auto value = required<std::int64_t>(name);
  if (value != 0 && value != 1) fail_on(name, "must be true or false");
  return value == 1;
}

double Call::real(std::string_view name) {
  const auto* whole = mlir::get<std::int64_t>(find(name));
  return whole != nullptr ? static_cast<double>(*whole) : required<double>(name);
}

int Call::axis(int rank) {
  const auto axis = required<std::int64_t>("axis");
  if (axis < 0 || axis >= rank) {
    fail_on("axis", fmt::format("is {}, but a tensor of rank {} has no such axis", axis, rank));
  }
  return static_cast<int>(axis);
}

std::optional<std::string_view> Call::choice(std::string_view name,
                                             std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> value = optional<std::string>(name);
  if (!value) return std::nullopt;
  const int found = position(choices, *value);
  if (found < 0) {
    fail_on(name, fmt::format("must be {}, but is {:?}", fmt::join(choices, " or "), *value));
  }
  return choices.begin()[found];
}

graph::NanMode Call::nan_mode(Value input) {
  const bool ignores = choice("nan_mode", {"PROPAGATE", "IGNORE"}) == "IGNORE";
  return ignores && is_float(input.type()) ? graph::NanMode::Ignore : graph::NanMode::Propagate;
}

Integers Call::list(std::string_view name) {
  return mapped(required<mlir::List>(name), [&](const mlir::Attribute& entry) {
    const auto* integer = std::get_if<std::int64_t>(&entry.value);
    if (integer == nullptr) fail_on(name, "must hold integers");
    return *integer;
  });
}

Integers Call::integers(std::string_view name, int count, int position) {
  return mapped(sizes(name, count, position),
                [&](const Size& size) { return fixed_size(graph(), size); });
}

Shape Call::sizes(std::string_view name, std::optional<int> count, int position) {
  const std::optional<Value> given = optional_operand(position);
  const Shape entries =
      given ? size_contents(*given) : mapped(list(name), [](std::int64_t n) { return Size(n); });
  if (count && length(entries) != *count) {
    graph().fail("\"{}\" must have {} entries, but has {}", name, *count, entries.size());
  }
  return entries;
}

void Call::fail_on(std::string_view name, std::string_view complaint) const {
  const auto named = std::ranges::find(attributes_, name, &mlir::NamedAttribute::name);
  fail_at(importer_.module(), (*named)->position,
          fmt::format("{}: attribute {:?} {}", op_.name, name, complaint));
}

void Call::fail_on_kind(std::string_view name, const mlir::Attribute& expected) const {
  // In the order of an Attribute's alternatives.
  constexpr std::array kKinds{"empty",  "an integer",   "a float",        "a name",
                              "a list", "a dictionary", "a dense tensor", "a type"};
  static_assert(kKinds.size() == std::variant_size_v<decltype(expected.value)>);
  fail_on(name, fmt::format("must be {}", kKinds[expected.value.index()]));
}

void Call::check_all_used() const {
  if (const int k = position(used_attributes_, false); k >= 0) {
    fail_on(attributes_[k]->name, "is unknown in this form of the op, and could change its result");
  }
  if (const int k = position(used_operands_, false); k >= 0) {
    graph().fail("operand {} is one too many", k);
  }
  if (const int k = position(used_regions_, false); k >= 0) {
    graph().fail("region {} is one too many", k);
  }
}

}  // namespace tilefold::tosa
