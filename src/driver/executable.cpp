#include "driver/executable.h"

#include <fmt/core.h>

#include <atomic>
#include <numeric>
#include <utility>

#include "driver/report.h"
#include "fuse/fuse.h"
#include "support/containers.h"
#include "support/thread_pool.h"
#include "tile/schedule.h"

namespace tilefold {
namespace {

fuse::Kernels fused(const structured::Program& program, const tile::Target& target, Poll poll) {
  using enum fuse::DotProducts;
  const fuse::Settings on_cores{fuse::Locality::Cache, target.has_byte_dot_products ? Bytes : Pairs,
                                poll};
  const fuse::Settings on_gpu{fuse::Locality::SharedMemory, None, std::move(poll)};
  fuse::Kernels kernels = fuse::fuse(program, target.is_gpu() ? on_gpu : on_cores);
  verify(kernels);
  return kernels;
}

}  // namespace

struct Executable::State {
  State(const structured::Program& program, std::shared_ptr<Backend> code, Poll stop,
        Progress& progress)
      : backend(std::move(code)),
        poll(std::move(stop)),
        kernels(fused(program, backend->target(), progress.counting("fusing"))),
        schedule(tile::schedule(kernels, backend->target(), progress.counting("scheduling"))),
        entries(schedule.functions.size()),
        runner(
            std::move(schedule.plan), [this](const std::vector<int>& ids) { return resolve(ids); },
            poll, backend->derived_buffers(), backend->weights()) {}

  /// The back end knows a function by its text, which is too slow to print for each new shape.
  std::vector<void*> resolve(const std::vector<int>& ids) {
    std::vector<int> missing;
    for (const int id : ids) {
      if (entries[id].load() == nullptr) intern(missing, id);
    }
    const std::vector<void*> compiled = backend->compile(schedule, missing, poll);
    for (int i = 0; i < length(missing); ++i) entries[missing[i]] = compiled[i];
    return mapped(ids, [&](int id) { return entries[id].load(); });
  }

  std::shared_ptr<Backend> backend;
  Poll poll;
  fuse::Kernels kernels;
  tile::Schedule schedule;                  ///< The runner has taken its plan.
  std::vector<std::atomic<void*>> entries;  ///< by function; null until first needed
  runtime::Runner runner;
};

Executable::Executable(const structured::Program& program, std::shared_ptr<Backend> backend,
                       Poll poll) {
  Progress progress(poll);
  state_ = std::make_unique<State>(program, std::move(backend), std::move(poll), progress);
}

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
runtime::Runner& Executable::runner() const { return state_->runner; }
Backend& Executable::backend() const { return *state_->backend; }

std::string Executable::kernel_text() const { return to_string(state_->kernels); }

std::string Executable::tile_text() const {
  std::string text;
  for (const tile::Function& function : state_->schedule.functions)
    text += to_string(function) + "\n";
  return text;
}

std::string Executable::code_text() const {
  std::string text = backend().prelude();
  for (int id = 0; id < length(state_->schedule.functions); ++id) text += code_text(id) + "\n";
  return text;
}

std::string Executable::code_text(int function) const {
  return backend().source(state_->schedule.functions[function], fmt::format("kernel{}", function));
}

}  // namespace tilefold
