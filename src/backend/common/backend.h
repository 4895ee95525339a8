#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/derived.h"
#include "runtime/weights.h"
#include "support/progress.h"
#include "tile/schedule.h"

namespace tilefold {

/// Turns one model's functions into code for a processor or a device, and keeps that code.
/// Functions with the same text are compiled once. Any thread may use it.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Another of its kind, with no code yet.
  virtual std::shared_ptr<Backend> fresh() const = 0;
  virtual const tile::Target& target() const = 0;
  runtime::DerivedBuffers& derived_buffers() { return derived_buffers_; }
  /// Null unless the code runs on a device.
  virtual runtime::Weights* weights() { return nullptr; }
  /// What its compiler takes, such as "LLVM"; what a program in it starts with; and a function.
  virtual std::string language() const = 0;
  virtual std::string prelude() const { return ""; }
  virtual std::string source(const tile::Function& function, const std::string& name) const = 0;

  /// How many variants of kernels it has compiled code for.
  int compiled_variants() const { return compiled_variants_; }
  std::vector<void*> compile(const tile::Schedule& schedule, const std::vector<int>& functions,
                             const Poll& poll = {});

 protected:
  struct Job {
    const tile::Function* function;
    std::string name;  ///< depends on the function alone
  };

 private:
  /// The code of each. Only one thread is in here at a time.
  virtual std::vector<void*> load(std::span<const Job> jobs, Progress& progress) = 0;

  runtime::DerivedBuffers derived_buffers_;
  std::atomic<int> compiled_variants_ = 0;
  std::mutex mutex_;
  std::map<std::string, void*> by_text_;
  std::set<std::string> variants_;  ///< by the text of the first function of each
};

}  // namespace tilefold
