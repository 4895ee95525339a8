#include "backend/cpu/backend.h"

#include <malloc.h>

#include <atomic>
#include <optional>

#include "backend/common/kernel_cache.h"
#include "backend/cpu/emit.h"
#include "backend/cpu/llvm.h"
#include "support/containers.h"
#include "support/thread_pool.h"

namespace tilefold::cpu {
namespace {

class LlvmBackend final : public Backend {
 public:
  explicit LlvmBackend(Machine machine) : machine_(std::move(machine)) {}

  std::shared_ptr<Backend> fresh() const override { return make_backend(machine_); }
  const tile::Target& target() const override { return machine_.target; }
  std::string language() const override { return "LLVM"; }
  std::string source(const tile::Function& function, const std::string& name) const override {
    return fmt::format("; module {}\n{}", name, emit_llvm(function, machine_, name));
  }

 private:
  std::vector<void*> load(std::span<const Job> jobs, Progress& progress) override {
    std::vector<std::string> objects(jobs.size());
    const KernelCache cache;
    const std::string compiler = fmt::format("LLVM {} for {} {} {}\n", llvm_version(),
                                             machine_.triple, machine_.cpu, machine_.features);
    std::atomic<int> done = 0;
    parallel_for(length(jobs), available_threads(), [&](std::int64_t k, int worker) {
      if (worker == 0) progress.report("generating code", done, length(jobs));
      const std::string ir = source(*jobs[k].function, jobs[k].name);
      objects[k] = cache.get(compiler + ir, [&] { return compile_ir(ir, machine_); });
      ++done;
    });
    if (!loader_) loader_.emplace();
    std::vector<void*> code(jobs.size());
    for (int k = 0; k < length(jobs); ++k) code[k] = loader_->load(objects[k], jobs[k].name);
    malloc_trim(0);  // LLVM leaves megabytes free in each thread's heap.
    return code;
  }

  Machine machine_;
  std::optional<Loader> loader_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(Machine machine) {
  return std::make_shared<LlvmBackend>(std::move(machine));
}

}  // namespace tilefold::cpu
