#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/derived.h"
#include "runtime/execute.h"
#include "runtime/weights.h"

namespace tilefold::runtime {

/// Runs a plan. Any number of threads may call it at once.
class Runner {
 public:
  /// A plan for a device needs `weights` on it, which must outlive this, as must `derived`.
  Runner(Plan plan, Resolver resolve, Poll poll, DerivedBuffers& derived, Weights* weights)
      : plan_(std::move(plan)),
        services_{std::move(resolve), std::move(poll)},
        derived_(derived),
        weights_(weights) {}

  /// Output `i` is written into `out[i]` if there is one and it is not null. `observer` may be
  /// null.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                          int threads, std::span<const Tensor* const> out,
                          const Observer* observer);

  const Plan& plan() const { return plan_; }

  /// Does the work on constants, which the first call would otherwise do.
  void set_up(int threads);

 private:
  struct Prepared {
    std::vector<std::int64_t> dims;
    int threads = 1;
    std::vector<Tensor> outputs;  ///< without elements
    Binding binding;
  };

  Device* device() const { return weights_ ? &weights_->device() : nullptr; }
  void upload_constants(Plan& plan, std::vector<Tensor>& for_setup_only);
  void fill_derived_buffers(Plan& plan, int threads);
  std::shared_ptr<const Prepared> prepare(std::span<const std::int64_t> dims, int threads);

  Plan plan_;
  Services services_;
  DerivedBuffers& derived_;
  Weights* weights_;
  std::vector<Tensor> uploaded_;
  ArenaPool arenas_;  ///< one for each call in flight
  std::mutex setup_mutex_;
  std::atomic<bool> is_set_up_ = false;

  std::mutex mutex_;
  std::vector<std::shared_ptr<const Prepared>> recent_;  ///< the latest first
};

}  // namespace tilefold::runtime
