#include "driver/dispatcher.h"

#include <algorithm>
#include <utility>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

std::vector<int> required_slots(const formats::Model& model) {
  std::vector<int> slots;
  for (int slot = 0; slot < length(model.inputs); ++slot) {
    if (!model.inputs[slot].has_default) slots.push_back(slot);
  }
  return slots;
}

void select_inputs(Dispatch& dispatch, Arguments arguments, const Pins& pins) {
  dispatch.inputs = arguments.tensors;
  if (!contains(pins, Pin::Contents)) return;
  dispatch.remaining.clear();
  for (int i = 0; i < length(pins); ++i) {
    if (pins[i] != Pin::Contents) dispatch.remaining.push_back(arguments.tensors[i]);
  }
  dispatch.inputs = dispatch.remaining;
}

/// The rung that either admits the call or needs more of it pinned. The last one guesses nothing.
const Specialization::Rung& climb(const Specialization& specialization, Dispatch& dispatch) {
  for (int index = 0;;) {
    const Specialization::Rung& rung = specialization.rung(index);
    if (std::holds_alternative<Pins>(rung)) return rung;
    if (const auto* compilation = std::get_if<Compilation>(&rung)) {
      const std::optional<int> next =
          try_rung(compilation->program.signature, compilation->executable.runner(), dispatch);
      if (!next) return rung;
      index = *next;
    } else {
      ++index;
    }
  }
}

}  // namespace

Dispatcher::Dispatcher(Source source)
    : source_(std::move(source)),
      required_(required_slots(source_.model)),
      root_(source_, {.slots = required_}, Pins(required_.size())) {
  formats::check_supported(source_.model, source_.options.outputs);
  formats::check_assumptions(source_.model, source_.options.assume);
  if (!source_.options.precompile) return;
  root_.reachable();
  prepare_for_optional_inputs();
}

// There are too many sets of optional inputs to compile for each. So a call that passes any is
// served as one that passes all, with defaults for the rest.
void Dispatcher::prepare_for_optional_inputs() {
  const std::vector<formats::Declaration>& inputs = source_.model.inputs;
  if (required_.size() == inputs.size()) return;
  std::vector<int> slots;
  std::vector<Tensor> defaults;
  for (int slot = 0; slot < length(inputs); ++slot) {
    const std::optional<Tensor>& tensor = inputs[slot].default_value;
    if (inputs[slot].has_default && !tensor) return;
    slots.push_back(slot);
    defaults.push_back(tensor.value_or(Tensor()));
  }
  every_slot_ = std::move(slots);
  defaults_ = std::move(defaults);

  const auto pins_only_defaults = [&](const Pins& pins) {
    return std::ranges::all_of(required_, [&](int slot) { return pins[slot] == Pin::Nothing; });
  };
  for (Pins pins(inputs.size()); pins_only_defaults(pins);) {
    const auto specialization = specialize({every_slot_, defaults_}, pins);
    const auto* raised = std::get_if<Pins>(&specialization->usual());
    if (raised == nullptr) return;
    pins = *raised;
  }
}

CompiledCall Dispatcher::dispatch(Arguments arguments) const {
  CompiledCall dispatch;
  std::shared_ptr<const Specialization> owner;
  if (arguments.slots.size() != required_.size()) {
    if (!defaults_.empty()) {
      dispatch.completed = defaults_;
      for (int i = 0; i < length(arguments.slots); ++i)
        dispatch.completed[arguments.slots[i]] = arguments.tensors[i];
      arguments = {every_slot_, dispatch.completed};
    }
    owner = specialize(arguments, Pins(arguments.slots.size()));
  }
  while (true) {
    const Specialization& specialization = owner ? *owner : root_;
    select_inputs(dispatch, arguments, specialization.pins());
    const Specialization::Rung& rung = climb(specialization, dispatch);
    dispatch.owner = owner;
    dispatch.compilation = std::get_if<Compilation>(&rung);
    if (dispatch.compilation != nullptr) return dispatch;
    owner = specialize(arguments, std::get<Pins>(rung));
  }
}

std::shared_ptr<const Specialization> Dispatcher::specialize(Arguments arguments,
                                                             const Pins& pins) const {
  std::vector<Tensor> readable(arguments.tensors.begin(), arguments.tensors.end());
  for (int i = 0; i < length(pins); ++i) {
    if (pins[i] == Pin::Contents) readable[i] = to_host(readable[i]);
  }
  arguments.tensors = readable;
  std::unique_lock lock(mutex_);
  auto found = std::ranges::find_if(
      recent_, [&](const auto& candidate) { return candidate->serves(arguments, pins); });
  if (found == recent_.end()) {
    auto made = std::make_shared<const Specialization>(source_, arguments, pins);
    if (length(recent_) == kCapacity) recent_.pop_back();
    found = recent_.insert(recent_.end(), std::move(made));
  }
  std::rotate(recent_.begin(), found, found + 1);
  std::shared_ptr<const Specialization> specialization = recent_.front();
  lock.unlock();
  if (source_.options.precompile) specialization->reachable();
  return specialization;
}

}  // namespace tilefold
