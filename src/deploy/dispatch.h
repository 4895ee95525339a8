#pragma once

// A model has a ladder of programs, with a rung for each Confidence that guesses may need to have.
// A call starts at the bottom, and climbs past each guess that it breaks.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/runner.h"
#include "shape/signature.h"

namespace tilefold {

inline constexpr int kRungs = static_cast<int>(Confidence::Certain) + 1;

/// The first rung that declines the guess.
inline int rung_without(const Check& guess) { return static_cast<int>(guess.confidence) + 1; }

/// What a call passes: `tensors[i]` for the model's input number `slots[i]`. Slots ascend.
struct Arguments {
  std::span<const int> slots;
  std::span<const Tensor> tensors;
};

/// A program whose checks a call passes, and what to run it on.
struct Dispatch {
  const Signature* signature = nullptr;
  runtime::Runner* runner = nullptr;
  std::vector<std::int64_t> dims;
  /// The arguments that are not compiled in: the call's own, or else those in one of the vectors.
  std::span<const Tensor> inputs;
  std::vector<Tensor> completed, remaining;
  /// Keeps the program alive, should it be evicted during the call.
  std::shared_ptr<const void> owner;
};

/// Gives `call`, which has its inputs, this program and their sizes. If they break a guess, the
/// result is the rung to try next. To break a rule is an Error.
std::optional<int> try_rung(const Signature& signature, runtime::Runner& runner, Dispatch& call);

}  // namespace tilefold
