#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "structured/program.h"
#include "tilefold/tensor.h"

namespace tilefold {

/// Machine code for one target, shared by all the compilations of a model.
class CodeCache;

/// `isa` is "avx512" or "avx2" and caps the instruction set; empty takes the processor's best.
std::shared_ptr<CodeCache> make_code_cache(const std::string& isa);

/// How many distinct functions it has compiled.
int compilations(const CodeCache& cache);

/// What `explain` says of one kernel or routine.
struct KernelSummary {
  std::vector<std::string> nodes;    ///< the user's nodes that it computes
  std::vector<std::string> stages;   ///< a line for each loop nest: its axes and its schedule
  std::vector<std::string> reasons;  ///< why it is not part of the kernels that feed it
};

/// A structured program, fused, scheduled and planned. Machine code is made when first needed. All
/// members may be called concurrently.
class Executable {
 public:
  Executable(const structured::Program& program, std::shared_ptr<CodeCache> cache);
  ~Executable();

  /// The caller has bound `dims` and seen the checks pass. Inputs are aligned to their elements.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                          int threads) const;

  /// Compiles every variant now.
  void precompile() const;

  /// The kernels and routines that a call runs, without checks of indices and work on constants.
  std::vector<KernelSummary> kernels() const;

  std::string kernel_text() const;
  std::string tile_text() const;
  std::string llvm_text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tilefold
