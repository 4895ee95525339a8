#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/execute.h"

namespace tilefold::runtime {

/// Runs the body of a For or a With, any number of times, one after another.
class Frame {
 public:
  /// The body's inputs and outputs are at first the step's own.
  Frame(const BoundScope& scope, Bases bases, const Context& outer);

  std::span<std::intptr_t> inputs();
  std::span<std::intptr_t> outputs();

  /// With this value for the scope's symbol.
  void run(std::int64_t value);

 private:
  bool serves(const Binding& binding) const;
  std::shared_ptr<const Binding> find_binding() const;

  const BoundScope& scope_;
  std::vector<std::int64_t> dims_;
  Context context_;
  std::vector<std::intptr_t> bases_;
  ArenaPool::Lease arena_;
  std::shared_ptr<const Binding> binding_;
};

}  // namespace tilefold::runtime
