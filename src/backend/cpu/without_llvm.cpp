// Stands in for llvm.cpp in a build for GPUs alone. A model can still be explained and printed for
// a processor, but not run on one.

#include "backend/cpu/llvm.h"
#include "support/error.h"

namespace tilefold::cpu {
namespace {

[[noreturn]] void refuse_processor() {
  fail(R"(this tilefold was built without LLVM, so it runs models only on "cuda" and "opencl")");
}

}  // namespace

std::string host_features() { return "+avx2,+fma,+f16c"; }
std::string llvm_version() { return "none"; }
std::string compile_together(const std::vector<std::string>&,
                             const std::map<std::string, std::string_view>&, const std::string&,
                             const Machine&) {
  refuse_processor();
}
std::string compile_ir(const std::string&, const Machine&, Output) { refuse_processor(); }

Loader::Loader() : jit_(nullptr, nullptr) {}
void* Loader::load(const std::string&, const std::string&) { refuse_processor(); }

}  // namespace tilefold::cpu
