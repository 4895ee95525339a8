#include "runtime/control.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/containers.h"

namespace tilefold::runtime {
namespace {

/// Points the bodies' bases at the step's own inputs and outputs.
std::span<std::intptr_t> enter(const BoundControl& control, Bases bases) {
  const std::span inner(pointer<std::intptr_t>(locate(control.bases, bases)), base_count(control));
  inner[Address::kAbsolute] = 0;
  inner[Address::kArena] = locate(control.arena, bases);
  int base = Address::kFirstInput;
  for (const BoundView& view : control.inputs) inner[base++] = locate(view.address, bases);
  for (const BoundView& view : control.outputs) inner[base++] = locate(view.address, bases);
  return inner;
}

bool is_true(std::intptr_t place) { return *pointer<std::uint8_t>(place) != 0; }

void run_if(const BoundControl& branch, Bases bases, const Context& context) {
  const Bases inner = enter(branch, bases);
  execute(branch.bodies[is_true(inner[Address::kFirstInput]) ? 0 : 1], inner, context);
}

/// The first iteration reads the initial values where they are. From then on each reads what the
/// last one wrote, and writes the outputs or the spares, in turn.
void run_loop(const BoundControl& loop, Bases bases, const Context& context) {
  const int outputs = length(loop.outputs);
  const std::span<std::intptr_t> inner = enter(loop, bases);
  const auto carried = inner.subspan(Address::kFirstInput, outputs), results = inner.last(outputs);
  for (bool writes_spares = false;; writes_spares = !writes_spares) {
    results[0] = locate(loop.condition, bases);
    execute(loop.bodies[0], inner, context);
    if (!is_true(results[0])) break;
    for (int k = 0; k < outputs; ++k)
      results[k] = locate(writes_spares ? loop.spares[k] : loop.outputs[k].address, bases);
    execute(loop.bodies[1], inner, context);
    std::ranges::copy(results, carried.begin());
    if (*context.poll) (*context.poll)();
  }
  for (int k = 0; k < outputs; ++k) copy_into(loop.outputs[k], bases, carried[k]);
}

}  // namespace

std::int64_t element_count(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

void copy_into(const BoundView& view, Bases bases, std::intptr_t source) {
  const auto* from = pointer<std::uint8_t>(source);
  auto* to = pointer<std::uint8_t>(locate(view.address, bases));
  if (from == to) return;
  const std::int64_t bytes = element_count(view.shape) * size_of(view.type);
  if (view.type == DType::Bool) {
    std::transform(from, from + bytes, to, [](std::uint8_t byte) { return byte != 0; });
  } else {
    std::copy_n(from, bytes, to);
  }
}

void run_control(const BoundControl& control, Bases bases, const Context& context) {
  (control.flow == Flow::If ? run_if : run_loop)(control, bases, context);
}

}  // namespace tilefold::runtime
