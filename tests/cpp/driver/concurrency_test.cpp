// `make test-threads` runs this under ThreadSanitizer.

#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <random>
#include <thread>

#include "tilefold/tilefold.h"

namespace tilefold {
namespace {

/// Its calls pack weights, use threads and a routine, and climb to a second compilation.
Model shared_model() {
  Graph graph;
  const Tensor ones(DType::Float32, {64, 48});
  std::fill_n(ones.data<float>(), ones.count(), 1.0F);
  const Array x = graph.input("x", DType::Float32, {"m", 64});
  const Array scale = graph.input("scale", DType::Float32, {"k", 1});
  graph.output("y", top_k(matmul(x * scale, graph.constant(ones)), 2, 1).first);
  return compile(graph);
}

Tensor filled(std::vector<std::int64_t> shape, float value) {
  Tensor tensor(DType::Float32, std::move(shape));
  std::fill_n(tensor.data<float>(), tensor.count(), value);
  return tensor;
}

void call_and_compile(const Model& shared, int seed) {
  std::mt19937 random(seed);
  for (int trip = 0; trip < 12; ++trip) {
    const auto rows = static_cast<std::int64_t>(2 + random() % (trip % 2 == 0 ? 20 : 3000));
    const Tensor x = filled({rows, 64}, 1);
    const Tensor y = shared.run({x, filled({trip % 3 == 0 ? 1 : rows, 1}, 2)}).front();
    EXPECT_EQ(std::count(y.data<float>(), y.data<float>() + y.count(), 128.0F), 2 * rows);
    if (trip % 4 == 1) {
      EXPECT_FALSE(shared.explain().kernels.empty());
      EXPECT_THROW(shared.run({x, x}), Error);
    } else if (trip % 4 == 2) {
      Graph graph;
      graph.output("y", sum(graph.input("x", DType::Float32, {"m", "n"}) * (seed % 3), {1}));
      EXPECT_EQ(*compile(graph).run({x}).front().data<float>(), 64 * (seed % 3));
    }
  }
}

TEST(Concurrency, EightThreadsCallOneModelAndCompileOthers) {
  constexpr int kThreads = 8;
  const Model shared = shared_model();
  std::barrier start(kThreads);
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < kThreads; ++seed) {
    threads.emplace_back([&, seed] {
      start.arrive_and_wait();
      call_and_compile(shared, seed);
    });
  }
}

}  // namespace
}  // namespace tilefold
