#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "backend/cpu/machine.h"
#include "runtime/plan.h"
#include "tile/schedule.h"

namespace tilefold::cpu {

class Loader;

/// Machine code for one processor. Functions with the same text are compiled once.
class CodeCache {
 public:
  explicit CodeCache(Machine machine);
  ~CodeCache();

  const Machine& machine() const { return machine_; }
  /// How many variants of kernels it has compiled code for.
  int compilations() const { return compilations_; }

  /// Those that are new are compiled in parallel. Any thread may call this.
  std::vector<runtime::Entry> compile(const tile::Schedule& schedule,
                                      const std::vector<int>& functions);

 private:
  Machine machine_;
  std::atomic<int> compilations_ = 0;
  std::mutex mutex_;
  std::unique_ptr<Loader> loader_;
  std::map<std::string, runtime::Entry> by_text_;
  int functions_ = 0;
  std::set<std::string> variants_;  ///< by the text of the first function of each
};

}  // namespace tilefold::cpu
