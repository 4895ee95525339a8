// An Executable uses as many threads as it is told to, however few cores there are.

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "driver/devices.h"
#include "driver/executable.h"
#include "graph/composites/statistics.h"
#include "graph/lower.h"

namespace tilefold {
namespace {

/// Between them, these use each placement, splits, scratch and packing.
structured::Program mixed_program() {
  graph::Graph graph;
  const graph::Value x = graph.add_input(
      "x", DType::Float32, {graph.facts().add_dim("m", "m"), graph.facts().add_dim("n", "n")});
  graph.add_output("softmax", graph::softmax(x, {1}));
  graph.add_output("columns", graph::standardize(x, {0}, 1e-5));
  graph.add_output("total", graph::sum(x, {0, 1}, false));
  graph.add_output("gram", graph::softmax(graph::contract({x, x}, {{0, 2}, {1, 2}}, {0, 1}), {1}));
  return graph::lower(graph);
}

TEST(Threads, DoNotChangeTheBits) {
  const Executable executable(mixed_program(), make_backend({}));
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 0.05F);
  for (const std::vector<std::int64_t>& shape :
       {std::vector<std::int64_t>{1, 300001}, {5, 40003}, {1031, 130}, {2001, 7}}) {
    const Tensor x(DType::Float32, shape);
    for (std::int64_t i = 0; i < x.count(); ++i) x.data<float>()[i] = normal(random);
    const std::vector<Tensor> expected = executable.run({&x, 1}, shape, 1);
    for (const int threads : {2, 3, 8}) {
      const std::vector<Tensor> outputs = executable.run({&x, 1}, shape, threads);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(std::memcmp(outputs[i].data(), expected[i].data(), expected[i].bytes()), 0)
            << "output " << i << " of " << shape[0] << " rows on " << threads << " threads";
      }
    }
  }
}

}  // namespace
}  // namespace tilefold
