#include "deploy/callable.h"

#include <algorithm>
#include <utility>

#include "deploy/describe.h"
#include "deploy/destinations.h"
#include "support/containers.h"
#include "support/memory.h"
#include "support/thread_pool.h"

namespace tilefold {
namespace {

/// Null for `Tensor()`, the only tensor of rank 0 that has no element.
const Tensor* unless_left_out(const Tensor& tensor) {
  return tensor.shape().empty() && tensor.count() == 0 ? nullptr : &tensor;
}

}  // namespace

int usable_threads(int wanted) {
  if (wanted < 0) fail("threads must not be negative, but is {}", wanted);
  const int available = available_threads();
  return wanted == 0 ? available : std::min(wanted, available);
}

void Callable::set_interface(Interface interface) {
  interface_ = std::move(interface);
  for (const std::string& name : interface_.input_names) slot_of_.emplace(name, length(slot_of_));
  required_ =
      mapped(interface_.inputs, [&](const TensorInfo& input) { return slot_of_.at(input.name); });
}

Callable::Sorted Callable::sort(const NamedTensors& named) const {
  const std::vector<TensorInfo>& inputs = interface_.inputs;
  std::map<int, const Tensor*> by_slot;
  for (const auto& [name, tensor] : named) {
    const auto found = slot_of_.find(name);
    if (found == slot_of_.end()) {
      fail("there is no input {:?}; the model's inputs are {}", name, quoted_names(inputs));
    }
    if (!by_slot.emplace(found->second, &tensor).second) fail("input {:?} is given twice", name);
  }
  for (const TensorInfo& input : inputs) {
    if (!by_slot.contains(slot_of_.at(input.name))) {
      fail("input {:?} is missing; the model's inputs are {}", input.name, quoted_names(inputs));
    }
  }
  return {mapped(by_slot, [](const auto& entry) { return entry.first; }),
          mapped(by_slot, [](const auto& entry) { return *entry.second; })};
}

std::vector<const Tensor*> Callable::sort_destinations(const NamedTensors& named) const {
  const std::vector<TensorInfo>& outputs = interface_.outputs;
  std::vector<const Tensor*> sorted(outputs.size());
  for (const auto& [name, tensor] : named) {
    const auto found = std::ranges::find(outputs, name, &TensorInfo::name);
    if (found == outputs.end()) {
      fail("there is no output {:?}; the model's outputs are {}", name, quoted_names(outputs));
    }
    if (std::exchange(sorted[found - outputs.begin()], &tensor) != nullptr) {
      fail("the array for output {:?} is given twice", name);
    }
  }
  return sorted;
}

void Callable::check_place(const Tensor& tensor, std::string_view what,
                           std::string_view name) const {
  const std::optional<CudaPlace>& place = tensor.cuda();
  if (!place || interface_.cuda_number == place->device) return;
  fail(
      R"({0} {1:?} is on CUDA device {2}, but the model is not: compile it with device "cuda:{2}")",
      what, name, place->device);
}

void Callable::check_reach(Arguments arguments) const {
  for (int i = 0; i < length(arguments.tensors); ++i) {
    const Tensor& tensor = arguments.tensors[i];
    const std::string& name = interface_.input_names[arguments.slots[i]];
    if (tensor.data() == nullptr && !contains(tensor.shape(), 0))
      fail("input {:?} has no elements: its data pointer is null", name);
    check_place(tensor, "input", name);
  }
}

void Callable::align(Dispatch& call) {
  if (std::ranges::all_of(call.inputs, is_aligned)) return;
  call.remaining = mapped(
      call.inputs, [](const Tensor& input) { return is_aligned(input) ? input : clone(input); });
  call.inputs = call.remaining;
}

std::vector<Tensor> Callable::perform(Arguments arguments,
                                      std::span<const Tensor* const> out) const {
  check_reach(arguments);
  Dispatch call = dispatch(arguments);
  align(call);
  for (int i = 0; i < length(out); ++i) {
    if (out[i]) check_place(*out[i], "the array for output", interface_.outputs[i].name);
  }
  check_destinations(out, call, arguments, interface_.input_names);
  return call.runner->run(call.inputs, call.dims, threads_, out, nullptr);
}

NamedTensors Callable::name_outputs(std::vector<Tensor> tensors) const {
  NamedTensors named;
  for (int i = 0; i < length(tensors); ++i) {
    named.emplace_back(interface_.outputs[i].name, std::move(tensors[i]));
  }
  return named;
}

std::vector<Tensor> Callable::run(const std::vector<Tensor>& inputs,
                                  const std::vector<Tensor>& out) const {
  return guarded(file_, [&] {
    if (const int count = length(interface_.inputs); length(inputs) != count) {
      fail("the model takes {} input{} ({}), but the call passes {}", count, count == 1 ? "" : "s",
           quoted_names(interface_.inputs), inputs.size());
    }
    if (const int count = length(interface_.outputs); !out.empty() && length(out) != count) {
      fail("the model has {} output{} ({}), but out has {}", count, count == 1 ? "" : "s",
           quoted_names(interface_.outputs), out.size());
    }
    return perform({required_, inputs}, mapped(out, unless_left_out));
  });
}

NamedTensors Callable::run(const NamedTensors& inputs, const NamedTensors& out) const {
  return guarded(file_, [&] {
    const Sorted sorted = sort(inputs);
    return name_outputs(perform({sorted.slots, sorted.tensors}, sort_destinations(out)));
  });
}

}  // namespace tilefold
