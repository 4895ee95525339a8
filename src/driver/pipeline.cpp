#include "driver/pipeline.h"

#include "structured/evaluator.h"

namespace tilefold {

class CodeCache {};

std::shared_ptr<CodeCache> make_code_cache(const std::string&) {
  return std::make_shared<CodeCache>();
}

int compilations(const CodeCache&) { return 0; }

struct Executable::State {
  structured::Program program;
};

Executable::Executable(const structured::Program& program, std::shared_ptr<CodeCache>)
    : state_(new State{program}) {}
Executable::~Executable() = default;

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs,
                                    std::span<const std::int64_t> dims, int) const {
  return structured::evaluate(state_->program, inputs, dims);
}

void Executable::precompile() const {}
std::vector<KernelSummary> Executable::kernels() const { return {}; }
std::string Executable::kernel_text() const { return {}; }
std::string Executable::tile_text() const { return {}; }
std::string Executable::llvm_text() const { return {}; }

}  // namespace tilefold
