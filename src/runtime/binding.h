#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "routines/top_k.h"
#include "runtime/blocks.h"
#include "runtime/plan.h"

namespace tilefold::runtime {

/// Where a buffer is, relative to one of a call's base addresses.
struct Address {
  // The inputs follow these, and then the outputs.
  static constexpr int kAbsolute = 0;
  static constexpr int kArena = 1;
  static constexpr int kFirstInput = 2;

  int base = kAbsolute;
  std::int64_t offset = 0;
  std::int64_t worker_stride = 0;           ///< bytes between the copies of two threads
  std::vector<std::int64_t> block_strides;  ///< in bytes; see `Buffer::block_strides`
};

struct BoundPass {
  int function = 0;
  void* code = nullptr;             ///< an Entry, or a device's kernel
  routines::Offer offer = nullptr;  ///< for top-k, in place of the code
  std::int64_t element_bytes = 0;   ///< for top-k
  std::vector<Address> buffers;
  std::vector<std::int64_t> buffer_bytes;  ///< only with guard pages
  std::vector<std::int64_t> sizes;
  /// Those of the sizes that mention a local symbol, by position. Each run evaluates them anew.
  std::vector<std::pair<int, Size>> moving_sizes;
  std::vector<std::int64_t> ranges;  ///< of the whole grid
  std::vector<int> cut_axes;         ///< for each axis of its launch, the place in the grid
  /// Whether it takes the chunks of a block of its launch in order, a few at a time.
  bool walks_chunks = false;
};

/// Passes that run one after another on each block, and blocks that run in parallel.
struct Launch {
  std::vector<BoundPass> passes;
  std::vector<std::int64_t> extents;
  Blocks blocks;
  int threads = 1;
  std::vector<std::int64_t> chunks;
  Blocks chunk_blocks;
};

struct DeviceLaunch {
  BoundPass pass;
  std::int64_t blocks = 0, shared_bytes = 0;
};

struct BoundView {
  Address address;
  DType type = DType::Float32;
  std::vector<std::int64_t> shape;
};

struct BoundCall {
  const Call* call = nullptr;
  std::vector<BoundView> inputs, outputs;
  std::optional<Address> fault;  ///< see `Call::stand_in`
};

struct Binding;

/// Bodies find their inputs and outputs by base addresses of their own. So nothing is copied in or
/// out, and a loop passes values on by changing those addresses.
struct BoundControl {
  Flow flow = Flow::If;
  std::vector<Binding> bodies;
  std::vector<BoundView> inputs, outputs;
  Address arena;  ///< the bodies'
  /// For a loop: where its condition goes, and for each output a buffer that takes turns with it.
  Address condition;
  std::vector<Address> spares;
};

/// The bindings of one body that were used last, the latest first.
struct RecentBindings {
  std::mutex mutex;
  std::vector<std::shared_ptr<const Binding>> bindings;
};

/// A For or a With. Its body is bound when it runs, since only then does its symbol have a value.
struct BoundScope {
  const Control* control = nullptr;
  const Plan* body = nullptr;
  std::vector<BoundView> inputs, outputs;
  std::vector<Address> spares;  ///< as a loop's, for the carried outputs
  std::shared_ptr<RecentBindings> recent = std::make_shared<RecentBindings>();
};

using Work = std::variant<Launch, DeviceLaunch, BoundCall, BoundControl, BoundScope>;

/// Steps of a plan at known sizes: variants chosen, memory laid out and work divided.
struct Binding {
  std::vector<Work> work;
  std::vector<const Step*> steps;  ///< for each piece of work, the step that it is part of
  std::int64_t arena_bytes = 0;
  int threads = 1;
  std::string error;  ///< for a body whose checks fail: what running it raises
  /// The values of the local sizes that it was made for. It serves each trip at which they hold.
  std::map<Size, std::int64_t> premises;
};

/// Leaves the passes' code unset. Constant and Derived buffers have their tensors.
Binding bind_steps(const Plan& plan, std::span<const Step> steps,
                   std::span<const std::int64_t> dims, int threads);

/// Every buffer that some variant of the step uses.
std::vector<BufferId> buffers_of(const Step& step);
/// For each of the plan's buffers, whether these steps use it.
std::vector<bool> used_by(const std::vector<Step>& steps, const Plan& plan);

}  // namespace tilefold::runtime
