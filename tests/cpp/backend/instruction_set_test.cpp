// Both instruction sets are compiled here, whichever of them the processor can run.

#include <gtest/gtest.h>

#include "backend/cpu/emit.h"
#include "backend/cpu/llvm.h"
#include "fuse/fuse.h"
#include "graph/lower.h"
#include "graph/ops.h"
#include "tile/schedule.h"

namespace tilefold::cpu {
namespace {

/// The assembly of every variant of a product, an exponential and an arg-reduction.
std::string assembly(const std::string& isa, DType type) {
  graph::Graph graph(Confidence::Likely);
  graph.set_origin("test");
  const auto matrix = [&](const std::string& name) {
    return graph.add_input(name, type,
                           {graph.facts().add_dim("m", "m"), graph.facts().add_dim("n", "n")});
  };
  const graph::Value x = matrix("x");
  const graph::Value w = matrix("w");
  const graph::Value product = graph::contract({x, w}, {{0, 1}, {1, 2}}, {0, 2});
  graph.add_output("y", graph::elementwise(ScalarOp::Exp, {graph::cast(product, DType::Float32)}));
  graph.add_output("i",
                   graph::arg_reduce(x, {graph::Reducer::Kind::ArgMin}, {1}, false, DType::Int32));

  const Machine machine = generic_machine(isa);
  std::string text;
  for (const tile::Function& function :
       tile::schedule(fuse::fuse(lower(graph)), machine.target).functions) {
    text += compile_ir(emit_llvm(function, machine, "kernel"), machine, Output::Assembly);
  }
  return text;
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST(InstructionSet, Avx2UsesNothingWider) {
  const std::string text = assembly("avx2", DType::Float32);
  EXPECT_TRUE(has(text, "vfmadd231ps") && has(text, "%ymm"));
  EXPECT_FALSE(has(text, "%zmm") || has(text, "%k1"));
  EXPECT_FALSE(has(text, "call")) << "exp should be inlined";
}

TEST(InstructionSet, Avx512UsesWideVectorsAndMasks) {
  for (const DType type : {DType::Float32, DType::Float16, DType::UInt8}) {
    const std::string text = assembly("avx512", type);
    EXPECT_TRUE(has(text, "%zmm") && has(text, "{%k")) << name(type);
    EXPECT_FALSE(has(text, "call")) << name(type);
  }
}

}  // namespace
}  // namespace tilefold::cpu
