#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/code_cache.h"
#include "structured/program.h"
#include "tilefold/model.h"
#include "tilefold/tensor.h"

namespace tilefold {

/// A structured program, fused, scheduled and planned. Machine code is made when first needed. All
/// members may be called concurrently.
class Executable {
 public:
  Executable(const structured::Program& program, std::shared_ptr<cpu::CodeCache> cache);
  ~Executable();

  /// The caller has bound `dims` and seen the checks pass. Inputs are aligned to their elements.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                          int threads) const;

  /// Compiles every variant now.
  void precompile() const;

  /// The kernels and routines that a call runs, without checks of indices and work on constants or
  /// sizes.
  std::vector<KernelInfo> kernels() const;

  std::string kernel_text() const;
  std::string tile_text() const;
  std::string llvm_text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tilefold
