#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/common/backend.h"
#include "runtime/runner.h"
#include "structured/program.h"
#include "tilefold/model.h"
#include "tilefold/tensor.h"

namespace tilefold {

struct Profile;

/// The values of a program's Dim symbols, if they are known.
using KnownDims = std::optional<std::vector<std::int64_t>>;

/// A structured program, fused, scheduled and planned. Machine code is made when first needed. All
/// members may be called concurrently.
class Executable {
 public:
  Executable(const structured::Program& program, std::shared_ptr<Backend> backend, Poll poll = {});
  ~Executable();

  /// For profiles and tests; a model's calls go straight to `runner()`. The caller has bound `dims`
  /// and seen the checks pass. Inputs are aligned to their elements.
  /// `out` is empty, or has for each output null or a tensor that fits it.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::int64_t> dims,
                          int threads, std::span<const Tensor* const> out = {},
                          const runtime::Observer* observer = nullptr) const;

  /// Compiles every variant now.
  void precompile() const;

  Report explain(const KnownDims& dims, const Profile* profile = nullptr) const;

  const fuse::Kernels& kernels() const;
  /// Its plan has moved to `plan()`, whose buffers the first call may be changing.
  const tile::Schedule& schedule() const;
  const runtime::Plan& plan() const;
  runtime::Runner& runner() const;
  Backend& backend() const;

  std::string kernel_text() const;
  std::string tile_text() const;
  std::string code_text() const;
  std::string code_text(int function) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tilefold
