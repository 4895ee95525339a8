#include "driver/dispatcher.h"

#include <algorithm>
#include <utility>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

std::vector<int> required_slots(const onnx::Model& model) {
  std::vector<int> slots;
  for (int slot = 0; slot < length(model.inputs); ++slot) {
    if (!model.inputs[slot].has_default) slots.push_back(slot);
  }
  return slots;
}

/// Builds each rung that some call could reach.
void build_ladder(const Specialization& specialization) {
  for (int index = 0; index < Specialization::kRungs; ++index) {
    const Specialization::Rung& rung = specialization.rung(index);
    if (std::holds_alternative<Pins>(rung)) return;
    const auto* compilation = std::get_if<Compilation>(&rung);
    if (compilation != nullptr && !compilation->program.facts.has_guessed()) return;
  }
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

/// Binds the call's sizes, and says whether the compilation's guesses hold for them.
bool admits(const Compilation& compilation, Dispatch& dispatch) {
  const Facts& facts = compilation.program.facts;
  dispatch.dims =
      bind_dims(compilation.program.signature, dispatch.inputs, length(facts.dim_names()));
  const Check* failure = facts.first_failure(dispatch.dims);
  if (failure != nullptr && !failure->rule.empty()) {
    throw Error(facts.explain(*failure, dispatch.dims));
  }
  return failure == nullptr;
}

/// The first rung that either admits the call or needs more of it pinned.
const Specialization::Rung& climb(const Specialization& specialization, Dispatch& dispatch) {
  for (int index = 0; index < Specialization::kRungs; ++index) {
    const Specialization::Rung& rung = specialization.rung(index);
    if (std::holds_alternative<Pins>(rung)) return rung;
    const auto* compilation = std::get_if<Compilation>(&rung);
    if (compilation != nullptr && admits(*compilation, dispatch)) return rung;
  }
  throw InternalError("a compilation that may not guess has guessed");
}

}  // namespace

Dispatcher::Dispatcher(Source source)
    : source_(std::move(source)),
      required_(required_slots(source_.model)),
      root_(source_, {.slots = required_}, Pins(required_.size())) {
  onnx::check_supported(source_.model, source_.options.outputs);
  if (source_.options.precompile) build_ladder(root_);
}

const Specialization::Rung& Dispatcher::usual() const {
  int index = 0;
  while (std::holds_alternative<Specialization::Refuted>(root_.rung(index))) ++index;
  return root_.rung(index);
}

Dispatch Dispatcher::dispatch(Arguments arguments) const {
  Dispatch dispatch;
  if (arguments.slots.size() != required_.size()) {
    dispatch.owner = specialize(arguments, Pins(arguments.slots.size()));
  }
  while (true) {
    const Specialization& specialization = dispatch.owner ? *dispatch.owner : root_;
    select_inputs(dispatch, arguments, specialization.pins());
    const Specialization::Rung& rung = climb(specialization, dispatch);
    dispatch.compilation = std::get_if<Compilation>(&rung);
    if (dispatch.compilation != nullptr) return dispatch;
    dispatch.owner = specialize(arguments, std::get<Pins>(rung));
  }
}

std::shared_ptr<const Specialization> Dispatcher::specialize(Arguments arguments,
                                                             const Pins& pins) const {
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find_if(
      recent_, [&](const auto& candidate) { return candidate->serves(arguments, pins); });
  if (found == recent_.end()) {
    auto made = std::make_shared<const Specialization>(source_, arguments, pins);
    if (length(recent_) == kCapacity) recent_.pop_back();
    found = recent_.insert(recent_.end(), std::move(made));
  }
  std::rotate(recent_.begin(), found, found + 1);
  return recent_.front();
}

}  // namespace tilefold
