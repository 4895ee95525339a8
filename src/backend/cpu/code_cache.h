#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/cpu/machine.h"
#include "runtime/plan.h"
#include "tile/ir.h"

namespace tilefold::cpu {

class Loader;

/// Machine code for one processor. Functions with the same text are compiled once.
class CodeCache {
 public:
  explicit CodeCache(Machine machine);
  ~CodeCache();

  const Machine& machine() const { return machine_; }
  int compilations() const { return compilations_; }

  /// Those that are new are compiled in parallel. Any thread may call this.
  std::vector<runtime::Entry> compile(const std::vector<const tile::Function*>& functions);

 private:
  Machine machine_;
  std::atomic<int> compilations_ = 0;
  std::mutex mutex_;
  std::unique_ptr<Loader> loader_;
  std::map<std::string, runtime::Entry> by_text_;
};

}  // namespace tilefold::cpu
