#include "runtime/run_on_cores.h"

#include <algorithm>
#include <array>
#include <functional>

#include "runtime/selection.h"
#include "shape/integers.h"
#include "support/containers.h"
#include "support/thread_pool.h"

namespace tilefold::runtime {
namespace {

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

void run_pass(const BoundPass& pass, const Box& box, Bases bases, Dims dims, int worker) {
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
  const std::int64_t* sizes = pass.sizes.data();
  std::vector<std::int64_t> moved;
  if (!pass.moving_sizes.empty()) {
    moved = sizes_at(pass, dims);
    sizes = moved.data();
  }
  if (pass.offer) return run_selection(pass, buffers.data(), sizes, ranges.data());
  reinterpret_cast<Entry>(pass.code)(buffers.data(), sizes, ranges.data());
}

void run_block(const Launch& launch, Bases bases, Dims dims, std::int64_t block, int worker) {
  Box box;
  box.place(0, launch.extents, launch.blocks, block);
  for (auto pass = launch.passes.begin(); pass != launch.passes.end();) {
    const auto after =
        std::ranges::find(pass, launch.passes.end(), false, &BoundPass::walks_chunks);
    if (after == pass) {
      run_pass(*pass++, box, bases, dims, worker);
      continue;
    }
    for (std::int64_t chunks = 0; chunks < launch.chunk_blocks.count; ++chunks) {
      box.place(length(launch.extents), launch.chunks, launch.chunk_blocks, chunks);
      for (const BoundPass& streamed : std::span(pass, after))
        run_pass(streamed, box, bases, dims, worker);
    }
    pass = after;
  }
}

}  // namespace

void run_on_cores(const Launch& launch, Bases bases, Dims dims) {
  const auto task = [&](std::int64_t block, int worker) {
    run_block(launch, bases, dims, block, worker);
  };
  parallel_for(launch.blocks.count, launch.threads, std::cref(task));
}

}  // namespace tilefold::runtime
