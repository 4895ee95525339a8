#pragma once

#include <string>

#include "backend/gpu/library.h"

namespace tilefold::gpu {

/// NVIDIA's compiler library. Any thread may use it.
class Nvrtc {
 public:
  /// Takes the newest whose code a driver for this major version of CUDA can load.
  explicit Nvrtc(int driver_major);

  /// Machine code for a compute capability such as 90.
  std::string compile(const std::string& text, int capability) const;

 private:
  using Program = void*;

  std::string compile_anew(const std::string& text, int capability) const;

  std::string release_;
  Library library_;
  int (*version_)(int*, int*) = library_["nvrtcVersion"];
  const char* (*error_text_)(int) = library_["nvrtcGetErrorString"];
  int (*create_)(Program*, const char*, const char*, int, const char* const*,
                 const char* const*) = library_["nvrtcCreateProgram"];
  int (*destroy_)(Program*) = library_["nvrtcDestroyProgram"];
  int (*compile_)(Program, int, const char* const*) = library_["nvrtcCompileProgram"];
  int (*log_size_)(Program, std::size_t*) = library_["nvrtcGetProgramLogSize"];
  int (*log_)(Program, char*) = library_["nvrtcGetProgramLog"];
  int (*code_size_)(Program, std::size_t*) = library_["nvrtcGetCUBINSize"];
  int (*code_)(Program, char*) = library_["nvrtcGetCUBIN"];
};

}  // namespace tilefold::gpu
