#include "driver/specialization.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "support/containers.h"
#include "support/error.h"
#include "support/memory.h"

namespace tilefold {
namespace {

std::span<std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data<std::byte>(), tensor.bytes()};
}

/// An input that is compiled in never meets the checks of a call, so it meets them here.
void check_declaration(const formats::Declaration& input, const Tensor& tensor) {
  Port port{input.name, input.type.value_or(tensor.type()), {}};
  int dims = 0;
  for (const formats::Dimension& axis :
       input.shape.value_or(std::vector<formats::Dimension>(tensor.shape().size()))) {
    port.shape.push_back(axis.size ? Size(*axis.size) : Size(Symbol::dim(dims++)));
  }
  bind_dims({.inputs = {port}}, {&tensor, 1}, dims);
}

}  // namespace

Specialization::Specialization(const Source& source, Arguments arguments, Pins pins)
    : source_(source),
      slots_(arguments.slots.begin(), arguments.slots.end()),
      pins_(std::move(pins)),
      pinned_(pins_.size()) {
  for (int i = 0; i < length(pins_); ++i) {
    if (pins_[i] == Pin::Nothing) continue;
    const Tensor& tensor = arguments.tensors[i];
    check_declaration(source.model.inputs[slots_[i]], tensor);
    pinned_[i] = {tensor.shape(), pins_[i] == Pin::Contents ? clone(tensor) : Tensor()};
  }
}

bool Specialization::serves(Arguments arguments, const Pins& pins) const {
  if (pins != pins_ || !std::ranges::equal(arguments.slots, slots_)) return false;
  for (int i = 0; i < length(pins_); ++i) {
    const Tensor& tensor = arguments.tensors[i];
    const auto& [shape, contents] = pinned_[i];
    if (pins_[i] >= Pin::Rank && tensor.shape().size() != shape.size()) return false;
    if (pins_[i] >= Pin::Shape && tensor.shape() != shape) return false;
    if (pins_[i] == Pin::Contents && (tensor.type() != contents.type() ||
                                      !std::ranges::equal(bytes_of(tensor), bytes_of(contents)))) {
      return false;
    }
  }
  return true;
}

const Specialization::Rung& Specialization::rung(int index) const {
  if (!built_[index].load(std::memory_order_acquire)) {
    const std::scoped_lock lock(building_);
    if (!rungs_[index]) rungs_[index] = build(index);
    built_[index].store(true, std::memory_order_release);
  }
  return *rungs_[index];
}

const Specialization::Rung& Specialization::usual() const {
  int index = 0;
  while (std::holds_alternative<Refuted>(rung(index))) ++index;
  return rung(index);
}

std::array<const Specialization::Rung*, kRungs> Specialization::reachable() const {
  std::array<const Rung*, kRungs> reached{&rung(0)};
  const auto reach = [&](int index) { reached[index] = &rung(index); };
  for (int index = 0; index < kRungs; ++index) {
    if (std::get_if<Refuted>(reached[index])) reach(index + 1);
    const auto* compilation = std::get_if<Compilation>(reached[index]);
    if (compilation == nullptr) continue;
    for (const Check& check : compilation->program.facts.checks()) {
      if (check.confidence != Confidence::Certain) reach(rung_without(check));
    }
  }
  return reached;
}

std::unique_ptr<const Specialization::Rung> Specialization::build(int index) const {
  const formats::ImportOptions assumed = assumptions(index);
  std::optional<graph::Graph> graph;
  try {
    graph = build_graph(source_, assumed);
  } catch (const graph::NeedsSpecialization& needs) {
    return std::make_unique<Rung>(raised(needs));
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    if (assumed.needed == Confidence::Certain) throw;
    return std::make_unique<Rung>(Refuted{});
  }
  return std::make_unique<Rung>(std::in_place_type<Compilation>, source_, assumed, *graph);
}

formats::ImportOptions Specialization::assumptions(int index) const {
  formats::ImportOptions assumed{.needed = static_cast<Confidence>(index),
                                 .trusts_names = source_.trusts_names,
                                 .assume = source_.options.assume,
                                 .outputs = source_.options.outputs};
  for (int i = 0; i < length(pins_); ++i) {
    const formats::Declaration& input = source_.model.inputs[slots_[i]];
    if (input.has_default) assumed.overridden.insert(input.name);
    switch (pins_[i]) {
      case Pin::Nothing: break;
      case Pin::Rank: assumed.ranks[input.name] = length(pinned_[i].shape); break;
      case Pin::Shape: assumed.fixed_shapes[input.name] = pinned_[i].shape; break;
      case Pin::Contents: assumed.fixed_contents[input.name] = pinned_[i].contents; break;
    }
  }
  return assumed;
}

Pins Specialization::raised(const graph::NeedsSpecialization& needs) const {
  Pins pins = pins_;
  for (int i = 0; i < length(pins); ++i) {
    const formats::Declaration& input = source_.model.inputs[slots_[i]];
    if (contains(needs.contents, input.name)) {
      pins[i] = Pin::Contents;
    } else if (contains(needs.shapes, input.name)) {
      const bool lacks_rank = !input.shape && pins[i] == Pin::Nothing;
      pins[i] = std::max(pins[i], lacks_rank ? Pin::Rank : Pin::Shape);
    }
  }
  ensure(pins != pins_, "a graph asks to be specialised, but on nothing new");
  return pins;
}

}  // namespace tilefold
