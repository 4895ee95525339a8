#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "deploy/dispatch.h"
#include "driver/compilation.h"
#include "tilefold/tensor.h"

namespace tilefold {

/// How much of an argument is fixed at compile time. Each includes those before it.
enum class Pin : std::uint8_t { Nothing, Rank, Shape, Contents };
using Pins = std::vector<Pin>;

/// The compilations for those calls that pass the same inputs and agree in what is pinned. They
/// form a ladder, whose rungs are made at first need. All members may be called concurrently.
class Specialization {
 public:
  /// The rung's guesses contradict the model, so it serves no call.
  struct Refuted {};
  /// `Pins` means that the model cannot be compiled until these are fixed.
  using Rung = std::variant<Refuted, Pins, Compilation>;

  /// Copies what it pins. `arguments` needs no tensors if that is nothing.
  Specialization(const Source& source, Arguments arguments, Pins pins);

  bool serves(Arguments arguments, const Pins& pins) const;
  const Pins& pins() const { return pins_; }
  const Rung& rung(int index) const;
  /// The lowest rung that is not refuted.
  const Rung& usual() const;
  /// Builds each rung that some call could reach. The others are null.
  std::array<const Rung*, kRungs> reachable() const;

 private:
  std::unique_ptr<const Rung> build(int index) const;
  formats::ImportOptions assumptions(int index) const;
  Pins raised(const graph::NeedsSpecialization& needs) const;

  const Source& source_;
  std::vector<int> slots_;
  Pins pins_;
  struct Pinned {
    std::vector<std::int64_t> shape;
    Tensor contents;
  };
  std::vector<Pinned> pinned_;

  mutable std::mutex building_;
  mutable std::array<std::unique_ptr<const Rung>, kRungs> rungs_;
  mutable std::array<std::atomic<bool>, kRungs> built_{};
};

}  // namespace tilefold
