#include "runtime/execute.h"

#include <algorithm>
#include <array>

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
void* locate(const Address& address, Bases bases, int worker, const std::int64_t* block_start) {
  std::intptr_t place = bases[address.base] + address.offset + worker * address.worker_stride;
  for (int axis = 0; axis < length(address.block_strides); ++axis) {
    place -= block_start[axis] * address.block_strides[axis];
  }
  return reinterpret_cast<void*>(place);  // NOLINT(performance-no-int-to-ptr)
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
  const auto is_streamed = [&](const BoundPass& pass) {
    return pass.cut_axes.size() > launch.extents.size();
  };
  for (auto pass = launch.passes.begin(); pass != launch.passes.end();) {
    const auto after = std::find_if_not(pass, launch.passes.end(), is_streamed);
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
    return Tensor(view.type, view.shape, locate(view.address, bases, 0, nullptr));
  };
  try {
    run(bound.call->routine, mapped(bound.inputs, tensor), mapped(bound.outputs, tensor), threads);
  } catch (const Error& error) {
    fail("{}: {}", bound.call->origin, error.what());
  }
}

}  // namespace

void execute(const Binding& binding, Bases bases, int threads) {
  for (const auto& work : binding.work) {
    match(
        work,
        [&](const Launch& launch) {
          parallel_for(launch.blocks.count, launch.threads,
                       [&launch, &bases](std::int64_t block, int worker) {
                         run_block(launch, bases, block, worker);
                       });
        },
        [&](const BoundCall& call) { run_call(call, bases, threads); });
  }
}

}  // namespace tilefold::runtime
