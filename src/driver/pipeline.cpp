#include "driver/pipeline.h"

#include <fmt/core.h>

#include <atomic>
#include <numeric>
#include <utility>

#include "backend/cpu/emit.h"
#include "driver/report.h"
#include "fuse/kernels.h"
#include "runtime/runner.h"
#include "support/containers.h"
#include "support/thread_pool.h"
#include "tile/schedule.h"

namespace tilefold {
namespace {

fuse::Kernels fused(const structured::Program& program) {
  fuse::Kernels kernels = fuse::fuse(program);
  verify(kernels);
  return kernels;
}

}  // namespace

struct Executable::State {
  State(const structured::Program& program, std::shared_ptr<cpu::CodeCache> code, Poll poll)
      : cache(std::move(code)),
        kernels(fused(program)),
        schedule(tile::schedule(kernels, cache->machine().target)),
        entries(schedule.functions.size()),
        runner(
            std::move(schedule.plan), [this](const std::vector<int>& ids) { return resolve(ids); },
            std::move(poll)) {}

  /// The cache knows a function by its text, which is too slow to print for each new shape.
  std::vector<runtime::Entry> resolve(const std::vector<int>& ids) {
    std::vector<int> missing;
    for (const int id : ids) {
      if (entries[id].load() == nullptr) intern(missing, id);
    }
    const std::vector<runtime::Entry> compiled = cache->compile(schedule, missing);
    for (int i = 0; i < length(missing); ++i) entries[missing[i]] = compiled[i];
    return mapped(ids, [&](int id) { return entries[id].load(); });
  }

  std::shared_ptr<cpu::CodeCache> cache;
  fuse::Kernels kernels;
  tile::Schedule schedule;                           ///< The runner has taken its plan.
  std::vector<std::atomic<runtime::Entry>> entries;  ///< by function; null until first needed
  runtime::Runner runner;
};

Executable::Executable(const structured::Program& program, std::shared_ptr<cpu::CodeCache> cache,
                       Poll poll)
    : state_(std::make_unique<State>(program, std::move(cache), std::move(poll))) {}

Executable::~Executable() = default;

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs,
                                    std::span<const std::int64_t> dims, int threads,
                                    std::span<const Tensor* const> out,
                                    const runtime::Observer* observer) const {
  return state_->runner.run(inputs, dims, threads, out, observer);
}

void Executable::precompile() const {
  std::vector<int> all(state_->schedule.functions.size());
  std::iota(all.begin(), all.end(), 0);
  state_->resolve(all);
  state_->runner.set_up(available_threads());
}

Report Executable::explain(const KnownDims& dims, const Profile* profile) const {
  return make_report(state_->kernels, state_->schedule.notes, dims, profile);
}

const fuse::Kernels& Executable::kernels() const { return state_->kernels; }
const tile::Schedule& Executable::schedule() const { return state_->schedule; }
const runtime::Plan& Executable::plan() const { return state_->runner.plan(); }
const cpu::Machine& Executable::machine() const { return state_->cache->machine(); }

std::string Executable::kernel_text() const { return to_string(state_->kernels); }

std::string Executable::tile_text() const {
  std::string text;
  for (const tile::Function& function : state_->schedule.functions)
    text += to_string(function) + "\n";
  return text;
}

std::string Executable::llvm_text() const {
  std::string text;
  for (int id = 0; id < length(state_->schedule.functions); ++id)
    text += fmt::format("; module kernel{}\n{}\n", id, llvm_text(id));
  return text;
}

std::string Executable::llvm_text(int function) const {
  return cpu::emit_llvm(state_->schedule.functions[function], machine(),
                        fmt::format("kernel{}", function));
}

}  // namespace tilefold
