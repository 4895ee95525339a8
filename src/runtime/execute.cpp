#include "runtime/execute.h"

#include <algorithm>
#include <array>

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

void run_block(const Launch& launch, Bases bases, std::int64_t block, int worker) {
  std::array<std::int64_t, kMostGridAxes> start;
  for (int axis = length(launch.extents) - 1; axis >= 0; --axis) {
    const std::int64_t size = launch.blocks.sizes[axis];
    const std::int64_t pieces =
        size == launch.extents[axis] ? 1 : ceiling_quotient(launch.extents[axis], size);
    start[axis] = block % pieces * size;
    block /= pieces;
  }
  std::array<void*, kMostPassBuffers> buffers;
  std::array<std::int64_t, std::size_t{2} * kMostGridAxes> ranges;
  for (const BoundPass& pass : launch.passes) {
    for (int i = 0; i < length(pass.buffers); ++i)
      buffers[i] = locate(pass.buffers[i], bases, worker, start.data());
    std::ranges::copy(pass.ranges, ranges.begin());
    for (int axis = 0; axis < length(launch.extents); ++axis) {
      const int place = 2 * pass.cut_axes[axis];
      ranges[place] = start[axis];
      ranges[place + 1] = std::min(start[axis] + launch.blocks.sizes[axis], launch.extents[axis]);
    }
    pass.entry(buffers.data(), pass.sizes.data(), ranges.data());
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
