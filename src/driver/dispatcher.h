#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "driver/specialization.h"

namespace tilefold {

struct CompiledCall : Dispatch {
  const Compilation* compilation = nullptr;
};

/// Finds or makes the compilation for each call of a model. All members may be called concurrently.
class Dispatcher {
 public:
  /// How many specialisations are kept. The one that has gone unused for longest makes room.
  static constexpr int kCapacity = 64;

  explicit Dispatcher(Source source);

  const Source& source() const { return source_; }
  /// What the usual call gets: a compilation, or else the pins that it cannot be made without.
  const Specialization::Rung& usual() const { return root_.usual(); }
  /// The ladder for the required inputs, with nothing pinned.
  const Specialization& root() const { return root_; }

  /// Arguments that break a rule of the model are an Error.
  CompiledCall dispatch(Arguments arguments) const;

 private:
  void prepare_for_optional_inputs();
  std::shared_ptr<const Specialization> specialize(Arguments arguments, const Pins& pins) const;

  Source source_;
  std::vector<int> required_;
  Specialization root_;
  // By slot, for a precompiled model with optional inputs; otherwise empty.
  std::vector<int> every_slot_;
  std::vector<Tensor> defaults_;

  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Specialization>> recent_;  // the latest comes first
};

}  // namespace tilefold
