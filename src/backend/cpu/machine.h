#pragma once

#include <string>
#include <vector>

#include "tile/target.h"

namespace tilefold::cpu {

/// A processor to generate code for.
struct Machine {
  std::string triple, cpu, features;  ///< as LLVM names them
  std::vector<std::string> needs;     ///< as a saved model names and checks them
  tile::Target target;

  bool is_arm() const { return triple.starts_with("aarch64"); }
  /// Whether vectors of 8- and 16-bit elements can be loaded and stored under a mask.
  bool masks_small_elements() const { return target.vector_bytes == 64; }
};

/// This processor, using no more than `isa`, which is "avx2", "avx512" or empty.
///
/// With TILEFOLD_EMULATE_AVX512 set, a processor without AVX-512 gets the schedules and the LLVM IR
/// of one that has it, and LLVM splits each vector in two. That is for tests.
Machine host_machine(const std::string& isa);

/// As `host_machine`, but with no more features than the schedules count on.
Machine portable_host_machine(const std::string& isa);

/// Any processor with this instruction set, which may be "neon" too.
Machine generic_machine(const std::string& isa);

}  // namespace tilefold::cpu
