#include "backend/cpu/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/llvm.h"
#include "support/error.h"

namespace tilefold::cpu {

Machine generic_machine(const std::string& isa) {
  constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
  constexpr tile::Target kNarrow{.vector_bytes = 32, .vector_registers = 16};
  constexpr tile::Target kWide{.vector_bytes = 64, .vector_registers = 32};
  if (isa == "avx2") return {kX86, "x86-64-v3", "", {"AVX2"}, kNarrow};
  if (isa == "avx512") return {kX86, "x86-64-v4", "", {"AVX-512"}, kWide};
  // LLVM makes two registers of each vector, and NEON has twice as many.
  if (isa == "neon") return {"aarch64-unknown-linux-gnu", "generic", "+neon", {"NEON"}, kNarrow};
  fail(R"(the target must be "avx2", "avx512" or "neon", but is {:?})", isa);
}

Machine portable_host_machine(const std::string& isa) {
  Machine machine = host_machine(isa);
  machine.features.clear();
  if (machine.target.has_byte_dot_products) {
    const bool is_wide = machine.target.vector_bytes == 64;
    machine.features = is_wide ? "+avx512vnni" : "+avxvnni";
    machine.needs.emplace_back(is_wide ? "AVX-512 VNNI" : "AVX-VNNI");
  }
  return machine;
}

Machine host_machine(const std::string& isa) {
  if (!isa.empty() && isa != "avx2" && isa != "avx512")
    fail(R"(isa must be "avx2" or "avx512", but is {:?})", isa);
  const bool may_be_wide = isa != "avx2";
  const std::string features = host_features() + ",";
  const auto has = [&](const std::string& feature) {
    return features.find("+" + feature + ",") != std::string::npos;
  };
  if (!has("avx2") || !has("fma") || !has("f16c"))
    fail("tilefold needs an x86-64 processor with AVX2, FMA and F16C");

  const bool has_avx512 = has("avx512f") && has("avx512bw") && has("avx512dq") && has("avx512vl");
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const bool is_wide = may_be_wide && (has_avx512 || std::getenv("TILEFOLD_EMULATE_AVX512"));
  Machine machine = generic_machine(is_wide ? "avx512" : "avx2");
  // LLVM is told the features but not the model: its schedule for Zen 4 spills a product's states.
  if (is_wide || !has("avx512f")) {
    machine.features = host_features();
    machine.target.has_byte_dot_products = has(is_wide ? "avx512vnni" : "avxvnni");
  }
  if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    machine.target.core_cache_bytes = bytes;
  // One that is larger than usual is shared with many more cores.
  if (const long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE); bytes > 0)
    machine.target.shared_cache_bytes = std::min(bytes, machine.target.shared_cache_bytes);
  machine.target.follows_rows = has("sse4a");  // which marks AMD's processors
  return machine;
}

}  // namespace tilefold::cpu
