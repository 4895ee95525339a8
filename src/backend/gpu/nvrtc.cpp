#include "backend/gpu/nvrtc.h"

#include <array>
#include <cstdlib>
#include <memory>

#include "backend/common/kernel_cache.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::gpu {
namespace {

constexpr int kOldestCuda = 12;

std::vector<std::string> nvrtc_files(int driver_major) {
  if (driver_major < kOldestCuda)
    fail("a CUDA device needs a driver for CUDA {} or later, but it is for {}", kOldestCuda,
         driver_major);
  const char* home = std::getenv("CUDA_HOME");  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> files;
  for (int major = driver_major; major >= kOldestCuda; --major) {
    const std::string name = fmt::format("libnvrtc.so.{}", major);
    files.push_back(name);
    for (const char* folder : {"lib64", "lib"})
      files.push_back(fmt::format("{}/{}/{}", home ? home : "/usr/local/cuda", folder, name));
  }
  return files;
}

}  // namespace

Nvrtc::Nvrtc(int driver_major)
    : library_(
          "a CUDA device needs NVRTC from the CUDA toolkit, in $CUDA_HOME or on the library path",
          nvrtc_files(driver_major)) {
  // NVRTC asks for this by name as it compiles, and its own folder need not be on the library path.
  int major = 0, minor = 0;
  version_(&major, &minor);
  release_ = fmt::format("{}.{}", major, minor);
  library_.load_neighbour("libnvrtc-builtins.so." + release_);
}

std::string Nvrtc::compile(const std::string& text, int capability) const {
  return KernelCache().get(fmt::format("NVRTC {} for sm_{}\n{}", release_, capability, text),
                           [&] { return compile_anew(text, capability); });
}

std::string Nvrtc::compile_anew(const std::string& text, int capability) const {
  Program program = nullptr;
  if (const int error = create_(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr))
    fail("NVRTC: {}", error_text_(error));
  const std::shared_ptr<void> owner(program, [this](Program it) { destroy_(&it); });
  const auto fetch = [&](auto size_of_it, auto copy) {
    std::size_t size = 0;
    size_of_it(program, &size);
    std::string bytes(size, '\0');
    copy(program, bytes.data());
    return bytes;
  };
  // A product and a sum are fused only where the tile IR says so.
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", capability);
  const std::array options{architecture.c_str(), "--fmad=false"};
  if (const int error = compile_(program, length(options), options.data())) {
    fail("NVRTC cannot compile a kernel for sm_{}: {}\n{}", capability, error_text_(error),
         fetch(log_size_, log_).c_str());
  }
  return fetch(code_size_, code_);
}

}  // namespace tilefold::gpu
