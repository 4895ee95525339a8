#pragma once

// All that tilefold uses of LLVM, through its C API.

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cpu/machine.h"

struct LLVMOrcOpaqueLLJIT;

namespace tilefold::cpu {

std::string host_features();
std::string llvm_version();

enum class Output : std::uint8_t { Object, Assembly };

/// Compiles LLVM IR text. No optimisation passes run: the code is vectorised and hoisted already.
std::string compile_ir(const std::string& ir, const Machine& machine,
                       Output output = Output::Object);

/// The same for several modules, as one object in which only aliases and the function `exported`
/// can be seen. `arrays` has the bytes of those that the modules declare, by name.
std::string compile_together(const std::vector<std::string>& modules,
                             const std::map<std::string, std::string_view>& arrays,
                             const std::string& exported, const Machine& machine);

/// Loads objects into this process, for as long as it lives.
class Loader {
 public:
  Loader();

  /// The address of `symbol`, which `object` defines.
  void* load(const std::string& object, const std::string& symbol);

 private:
  std::unique_ptr<LLVMOrcOpaqueLLJIT, void (*)(LLVMOrcOpaqueLLJIT*)> jit_;
};

}  // namespace tilefold::cpu
