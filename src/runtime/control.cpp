#include "runtime/control.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/frame.h"
#include "support/containers.h"

namespace tilefold::runtime {
namespace {

std::int64_t count(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

void poll(const Context& context) {
  if (context.services.poll) context.services.poll();
}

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

void copy_into(const BoundView& view, Bases bases, std::intptr_t source) {
  const auto* from = pointer<std::uint8_t>(source);
  auto* to = pointer<std::uint8_t>(locate(view.address, bases));
  if (from == to) return;
  const std::int64_t bytes = count(view.shape) * size_of(view.type);
  if (view.type == DType::Bool) {
    std::transform(from, from + bytes, to, [](std::uint8_t byte) { return byte != 0; });
  } else {
    std::copy_n(from, bytes, to);
  }
}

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
    poll(context);
  }
  for (int k = 0; k < outputs; ++k) copy_into(loop.outputs[k], bases, carried[k]);
}

/// Runs the trips of a For, and puts their blocks in their places.
class Trips {
 public:
  Trips(const BoundScope& loop, Bases bases, const Context& context)
      : frame_(loop, bases, context), staging_(context.services.arenas) {
    const Scope& scope = loop.control->scope;
    stop_ = std::max<std::int64_t>(0, evaluate(scope.stop, context.dims));
    step_ = evaluate(scope.step, context.dims);
    ArenaLayout layout;
    for (int k = length(loop.spares); k < length(loop.outputs); ++k) {
      const BoundView& output = loop.outputs[k];
      const int axis = scope.axes[k - length(loop.spares)];
      Assembly& assembly = assemblies_.emplace_back(Assembly{
          locate(output.address, bases), runtime::count(std::span(output.shape).first(axis)),
          runtime::count(std::span(output.shape).subspan(axis + 1)) * size_of(output.type)});
      if (assembly.rows != 1)
        assembly.staged =
            layout.take(assembly.rows * std::min(step_, stop_) * assembly.position_bytes);
    }
    const std::intptr_t staging = staging_.resize(layout.bytes());
    for (Assembly& assembly : assemblies_) assembly.staged += staging;
  }

  std::int64_t count() const { return stop_ == 0 ? 0 : (stop_ - 1) / step_ + 1; }
  Frame& frame() { return frame_; }

  void run(std::int64_t trip) {
    const std::int64_t offset = trip * step_, extent = std::min(step_, stop_ - offset);
    std::ranges::transform(
        assemblies_, frame_.outputs().end() - length(assemblies_), [&](const Assembly& assembly) {
          return assembly.rows == 1 ? assembly.start + offset * assembly.position_bytes
                                    : assembly.staged;
        });
    frame_.run(offset);
    for (const auto& [start, rows, position_bytes, staged] : assemblies_) {
      if (rows == 1) continue;
      const std::int64_t bytes = extent * position_bytes;
      for (std::int64_t row = 0; row < rows && bytes > 0; ++row) {
        std::copy_n(pointer<std::byte>(staged + row * bytes), bytes,
                    pointer<std::byte>(start + (row * stop_ + offset) * position_bytes));
      }
    }
  }

 private:
  /// An assembled output, as rows along its axis. With one row a block is contiguous, and the body
  /// writes it in place.
  struct Assembly {
    std::intptr_t start = 0;
    std::int64_t rows = 0, position_bytes = 0;
    std::intptr_t staged = 0;
  };

  Frame frame_;
  ArenaPool::Lease staging_;
  std::int64_t stop_ = 0, step_ = 1;
  std::vector<Assembly> assemblies_;
};

/// The trips write the carried outputs and their spares in turn, so that the last writes the
/// outputs.
void run_for(const BoundScope& loop, Bases bases, const Context& context) {
  Trips trips(loop, bases, context);
  const auto carried = trips.frame().inputs().first(loop.spares.size());
  const auto results = trips.frame().outputs().first(loop.spares.size());
  for (std::int64_t trip = 0; trip < trips.count(); ++trip) {
    const bool writes_spares = (trips.count() - trip) % 2 == 0;
    for (int k = 0; k < length(results); ++k)
      results[k] = locate(writes_spares ? loop.spares[k] : loop.outputs[k].address, bases);
    trips.run(trip);
    std::ranges::copy(results, carried.begin());
    poll(context);
  }
  for (int k = 0; k < length(carried); ++k) copy_into(loop.outputs[k], bases, carried[k]);
}

}  // namespace

void run_control(const BoundControl& control, Bases bases, const Context& context) {
  (control.flow == Flow::If ? run_if : run_loop)(control, bases, context);
}

void run_scope(const BoundScope& scope, Bases bases, const Context& context) {
  if (scope.control->flow == Flow::For) return run_for(scope, bases, context);
  Frame frame(scope, bases, context);
  std::int64_t value = 0;
  std::memcpy(&value, pointer(frame.inputs().front()), sizeof value);
  frame.run(value);
}

}  // namespace tilefold::runtime
