#include "runtime/execute.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "runtime/selection.h"
#include "shape/integers.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"
#include "support/thread_pool.h"

namespace tilefold::runtime {
namespace {

using Bases = std::span<const std::intptr_t>;

// Addresses are worked out as integers, since a block's scratch may start outside any object.
template <typename T = void>
T* pointer(std::intptr_t place) {
  return reinterpret_cast<T*>(place);  // NOLINT(performance-no-int-to-ptr)
}

std::intptr_t locate(const Address& address, Bases bases) {
  return bases[address.base] + address.offset;
}

void* locate(const Address& address, Bases bases, int worker, const std::int64_t* block_start) {
  std::intptr_t place = locate(address, bases) + worker * address.worker_stride;
  for (int axis = 0; axis < length(address.block_strides); ++axis) {
    place -= block_start[axis] * address.block_strides[axis];
  }
  return pointer(place);
}

/// A block of a launch's axes, and then of its chunks.
struct Box {
  std::array<std::int64_t, kMostGridAxes> start, end;

  /// Sets the axes from `first` on to those of block number `block`.
  void place(int first, std::span<const std::int64_t> extents, const Blocks& blocks,
             std::int64_t block) {
    for (int axis = length(extents) - 1; axis >= 0; --axis) {
      const std::int64_t size = blocks.sizes[axis];
      const std::int64_t pieces = size == extents[axis] ? 1 : ceiling_quotient(extents[axis], size);
      start[first + axis] = block % pieces * size;
      end[first + axis] = std::min(start[first + axis] + size, extents[axis]);
      block /= pieces;
    }
  }
};

void run_pass(const BoundPass& pass, const Box& box, Bases bases, int worker) {
  std::array<void*, kMostPassBuffers> buffers;
  std::array<std::int64_t, std::size_t{2} * kMostGridAxes> ranges;
  for (int i = 0; i < length(pass.buffers); ++i)
    buffers[i] = locate(pass.buffers[i], bases, worker, box.start.data());
  std::ranges::copy(pass.ranges, ranges.begin());
  for (int axis = 0; axis < length(pass.cut_axes); ++axis) {
    const int place = 2 * pass.cut_axes[axis];
    ranges[place] = box.start[axis];
    ranges[place + 1] = box.end[axis];
  }
  if (pass.offer) return run_selection(pass, buffers.data(), ranges.data());
  pass.entry(buffers.data(), pass.sizes.data(), ranges.data());
}

void run_block(const Launch& launch, Bases bases, std::int64_t block, int worker) {
  Box box;
  box.place(0, launch.extents, launch.blocks, block);
  for (auto pass = launch.passes.begin(); pass != launch.passes.end();) {
    const auto after =
        std::ranges::find(pass, launch.passes.end(), false, &BoundPass::walks_chunks);
    if (after == pass) {
      run_pass(*pass++, box, bases, worker);
      continue;
    }
    for (std::int64_t chunks = 0; chunks < launch.chunk_blocks.count; ++chunks) {
      box.place(length(launch.extents), launch.chunks, launch.chunk_blocks, chunks);
      for (const BoundPass& streamed : std::span(pass, after))
        run_pass(streamed, box, bases, worker);
    }
    pass = after;
  }
}

void run_call(const BoundCall& bound, Bases bases, int threads) {
  const auto tensor = [&](const BoundView& view) {
    return Tensor(view.type, view.shape, pointer(locate(view.address, bases)));
  };
  try {
    run(bound.call->routine, mapped(bound.inputs, tensor), mapped(bound.outputs, tensor), threads);
  } catch (const Error& error) {
    fail("{}: {}", bound.call->origin, error.what());
  }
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
  const std::int64_t bytes = std::accumulate(view.shape.begin(), view.shape.end(),
                                             std::int64_t{size_of(view.type)}, std::multiplies());
  if (view.type == DType::Bool) {
    std::transform(from, from + bytes, to, [](std::uint8_t byte) { return byte != 0; });
  } else {
    std::copy_n(from, bytes, to);
  }
}

void run_if(const BoundControl& branch, Bases bases, int threads, const Poll& poll) {
  const Bases inner = enter(branch, bases);
  execute(branch.bodies[is_true(inner[Address::kFirstInput]) ? 0 : 1], inner, threads, poll);
}

/// The first iteration reads the initial values where they are. From then on each reads what the
/// last one wrote, and writes the outputs or the spares, in turn.
void run_loop(const BoundControl& loop, Bases bases, int threads, const Poll& poll) {
  const int count = length(loop.outputs);
  const std::span<std::intptr_t> inner = enter(loop, bases);
  const auto carried = inner.subspan(Address::kFirstInput, count), results = inner.last(count);
  for (bool writes_spares = false;; writes_spares = !writes_spares) {
    results[0] = locate(loop.condition, bases);
    execute(loop.bodies[0], inner, threads, poll);
    if (!is_true(results[0])) break;
    for (int k = 0; k < count; ++k)
      results[k] = locate(writes_spares ? loop.spares[k] : loop.outputs[k].address, bases);
    execute(loop.bodies[1], inner, threads, poll);
    std::ranges::copy(results, carried.begin());
    if (poll) poll();
  }
  for (int k = 0; k < count; ++k) copy_into(loop.outputs[k], bases, carried[k]);
}

}  // namespace

void execute(const Binding& binding, Bases bases, int threads, const Poll& poll) {
  if (!binding.error.empty()) throw Error(binding.error);
  for (const auto& work : binding.work) {
    match(
        work,
        [&](const Launch& launch) {
          parallel_for(launch.blocks.count, launch.threads,
                       [&launch, &bases](std::int64_t block, int worker) {
                         run_block(launch, bases, block, worker);
                       });
        },
        [&](const BoundCall& call) { run_call(call, bases, threads); },
        [&](const BoundControl& control) {
          (control.flow == Flow::If ? run_if : run_loop)(control, bases, threads, poll);
        });
  }
}

}  // namespace tilefold::runtime
