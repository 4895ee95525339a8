#include "backend/cpu/llvm.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include <mutex>
#include <utility>

#include "support/error.h"

namespace tilefold::cpu {
namespace {

template <typename T>
std::unique_ptr<T, void (*)(T*)> owned(T* pointer, void (*dispose)(T*)) {
  return {pointer, dispose};
}

std::string take_message(char* message) {
  return message ? owned(message, LLVMDisposeMessage).get() : "";
}

void check(LLVMErrorRef error) {
  if (error) throw InternalError(owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

/// For calls that return whether they failed, and leave a message.
void check(LLVMBool failed, char*& message) {
  const std::string text = take_message(std::exchange(message, nullptr));
  if (failed) throw InternalError("LLVM: " + text);
}

void initialize() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

LLVMMemoryBufferRef buffer_of(const std::string& bytes) {
  return LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "kernel");
}

/// The context owns the module.
LLVMModuleRef parse(LLVMContextRef context, const std::string& ir) {
  char* message = nullptr;
  LLVMModuleRef module = nullptr;
  check(LLVMParseIRInContext(context, buffer_of(ir), &module, &message), message);
  check(LLVMVerifyModule(module, LLVMReturnStatusAction, &message), message);
  return module;
}

std::string generate(LLVMModuleRef module, const Machine& machine, Output output) {
  initialize();
  const char* const triple = machine.triple.c_str();
  char* message = nullptr;
  LLVMTargetRef target = nullptr;
  check(LLVMGetTargetFromTriple(triple, &target, &message), message);
  const auto generator =
      owned(LLVMCreateTargetMachine(target, triple, machine.cpu.c_str(), machine.features.c_str(),
                                    LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
            LLVMDisposeTargetMachine);
  LLVMSetTarget(module, triple);
  LLVMSetModuleDataLayout(
      module, owned(LLVMCreateTargetDataLayout(generator.get()), LLVMDisposeTargetData).get());

  LLVMMemoryBufferRef result = nullptr;
  const LLVMCodeGenFileType type = output == Output::Object ? LLVMObjectFile : LLVMAssemblyFile;
  check(LLVMTargetMachineEmitToMemoryBuffer(generator.get(), module, type, &message, &result),
        message);
  const auto bytes = owned(result, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(result), LLVMGetBufferSize(result)};
}

}  // namespace

std::string host_features() { return take_message(LLVMGetHostCPUFeatures()); }

std::string llvm_version() {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

std::string compile_ir(const std::string& ir, const Machine& machine, Output output) {
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  return generate(parse(context.get(), ir), machine, output);
}

std::string compile_together(const std::vector<std::string>& modules,
                             const std::map<std::string, std::string_view>& arrays,
                             const std::string& exported, const Machine& machine) {
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  LLVMModuleRef all = LLVMModuleCreateWithNameInContext("model", context.get());
  for (const std::string& ir : modules)
    ensure(!LLVMLinkModules2(all, parse(context.get(), ir)), "LLVM cannot link a model's modules");
  for (const auto& [name, bytes] : arrays) {
    LLVMSetInitializer(LLVMGetNamedGlobal(all, name.c_str()),
                       LLVMConstStringInContext2(context.get(), bytes.data(), bytes.size(), true));
  }
  for (LLVMValueRef it = LLVMGetFirstGlobal(all); it; it = LLVMGetNextGlobal(it))
    LLVMSetLinkage(it, LLVMInternalLinkage);
  for (LLVMValueRef it = LLVMGetFirstFunction(all); it; it = LLVMGetNextFunction(it)) {
    if (!LLVMIsDeclaration(it)) LLVMSetLinkage(it, LLVMInternalLinkage);
  }
  LLVMSetLinkage(LLVMGetNamedFunction(all, exported.c_str()), LLVMExternalLinkage);
  return generate(all, machine, Output::Object);
}

Loader::Loader()
    : jit_(nullptr, [](LLVMOrcLLJITRef jit) { LLVMConsumeError(LLVMOrcDisposeLLJIT(jit)); }) {
  initialize();
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit);
  LLVMOrcDefinitionGeneratorRef math = nullptr;
  check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&math, "libm.so.6", 0, nullptr, nullptr));
  LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), math);
}

void* Loader::load(const std::string& object, const std::string& symbol) {
  check(LLVMOrcLLJITAddObjectFile(jit_.get(), LLVMOrcLLJITGetMainJITDylib(jit_.get()),
                                  buffer_of(object)));
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(jit_.get(), &address, symbol.c_str()));
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace tilefold::cpu
