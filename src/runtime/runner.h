#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/binding.h"

namespace tilefold::runtime {

/// Gives the machine code of some of a plan's functions.
using Resolver = std::function<std::vector<Entry>(const std::vector<int>& functions)>;

/// Runs a plan. Any number of threads may call it at once.
class Runner {
 public:
  Runner(Plan plan, Resolver resolve, Poll poll)
      : plan_(std::move(plan)), resolve_(std::move(resolve)), poll_(std::move(poll)) {}

  /// Output `i` is written into `out[i]` if there is one and it is not null.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                          int threads, std::span<const Tensor* const> out);

  /// Does the work on constants, which the first call would otherwise do.
  void set_up(int threads);

 private:
  struct Prepared {
    std::vector<std::int64_t> dims;
    int threads = 1;
    std::vector<Tensor> outputs;  ///< without elements
    Binding binding;
  };

  struct Arena {
    std::shared_ptr<void> memory;
    std::int64_t bytes = 0;
  };

  void fill_derived_buffers(Plan& plan, int threads) const;
  Binding link(Binding binding) const;
  std::shared_ptr<const Prepared> prepare(std::span<const std::int64_t> dims, int threads);
  Arena take_arena(std::int64_t bytes);

  Plan plan_;
  Resolver resolve_;
  Poll poll_;
  std::mutex setup_mutex_;
  std::atomic<bool> is_set_up_ = false;

  std::mutex mutex_;
  std::vector<std::shared_ptr<const Prepared>> recent_;  ///< the latest first
  std::vector<Arena> idle_arenas_;                       ///< as many as there were calls at once
};

}  // namespace tilefold::runtime
