#include "backend/cpu/code_cache.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/cpu/emit.h"
#include "backend/cpu/llvm.h"
#include "support/containers.h"
#include "support/thread_pool.h"

namespace tilefold::cpu {

CodeCache::CodeCache(Machine machine) : machine_(std::move(machine)) {}

CodeCache::~CodeCache() = default;

std::vector<runtime::Entry> CodeCache::compile(const tile::Schedule& schedule,
                                               const std::vector<int>& functions) {
  struct Job {
    int function;
    runtime::Entry* entry;
    std::string symbol, object;
  };
  const auto texts =
      mapped(functions, [&](int function) { return to_string(schedule.functions[function]); });
  const std::scoped_lock lock(mutex_);
  std::vector<Job> jobs;
  for (int i = 0; i < length(functions); ++i) {
    runtime::Entry& entry = by_text_[texts[i]];
    const bool is_queued =
        std::ranges::any_of(jobs, [&](const Job& job) { return job.entry == &entry; });
    if (!entry && !is_queued)
      jobs.push_back({functions[i], &entry, fmt::format("kernel{}", functions_++)});
  }
  parallel_for(length(jobs), available_threads(), [&](std::int64_t index, int) {
    Job& job = jobs[index];
    job.object =
        compile_ir(emit_llvm(schedule.functions[job.function], machine_, job.symbol), machine_);
  });
  for (const Job& job : jobs) {
    if (!loader_) loader_ = std::make_unique<Loader>();
    variants_.insert(to_string(schedule.functions[schedule.leaders[job.function]]));
    compilations_ = length(variants_);
    *job.entry = reinterpret_cast<runtime::Entry>(loader_->load(job.object, job.symbol));
  }
  return mapped(texts, [&](const std::string& text) { return by_text_.at(text); });
}

}  // namespace tilefold::cpu
