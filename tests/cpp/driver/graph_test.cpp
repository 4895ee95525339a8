// Building graphs through the public interface.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tilefold/tilefold.h"

namespace tilefold {
namespace {

using Floats = std::vector<float>;

template <typename T>
std::vector<T> elements(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.data<T>() + tensor.count()};
}

/// What `build` makes of the matrix [[3, 1, 4], [1, 5, 9]].
template <typename Build>
Floats result_of(Build build) {
  Graph graph;
  graph.output("y", cast(build(graph.input("x", DType::Float32, {"m", "n"})), DType::Float32));
  Floats x = {3, 1, 4, 1, 5, 9};
  return elements<float>(
      compile(graph).evaluate({{"x", {DType::Float32, {2, 3}, x.data()}}})[0].second);
}

#define EXPECT_RESULT(expression, ...) \
  EXPECT_EQ(result_of([](const Array& x) { return expression; }), (Floats{__VA_ARGS__}))

template <typename Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(PublicGraph, Elementwise) {
  EXPECT_RESULT((2 * x - 1) / 2 + -x, -0.5, -0.5, -0.5, -0.5, -0.5, -0.5);
  EXPECT_RESULT(where(less(x, 4), 0, minimum(x, 6)), 0, 0, 4, 0, 5, 6);
  EXPECT_RESULT(equal(maximum(abs(-x), 3), 3), 1, 1, 0, 1, 0, 0);
  EXPECT_RESULT(sqrt(x * x) + log(exp(x * 0)) + tanh(x * 0), 3, 1, 4, 1, 5, 9);
}

TEST(PublicGraph, TileShapesLastAsLongAsTheirObjects) {
  Graph graph;
  const Array x = graph.input("x", DType::Float32, {2, "n"});
  {
    const Tiles tiles(graph, {2, 3});
    const Tiles products = Tiles::for_products(graph, 2, 16, 2);
    graph.output("sums", sum(x, {1}));
    graph.output("gram", einsum("ik,jk->ij", {x, x}));
  }
  graph.output("most", max(x, {0, 1}));
  const Model model = compile(graph);
  const Report report = model.explain();
  const std::string text = to_string(report);
  EXPECT_NE(text.find(": tiles of 2 x 3 in"), std::string::npos) << text;
  EXPECT_NE(text.find(": product tiles of 2 x 16 x 2 in"), std::string::npos) << text;
  EXPECT_EQ(report.kernels.back().stages.front().find("tiles of"), std::string::npos) << text;
  Floats values = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3};
  const std::vector<Tensor> results = model.run({Tensor(DType::Float32, {2, 5}, values.data())});
  EXPECT_EQ(elements<float>(results[0]), (Floats{14, 25}));
  EXPECT_EQ(elements<float>(results[1]), (Floats{52, 73, 73, 155}));
  EXPECT_EQ(elements<float>(results[2]), (Floats{9}));
}

TEST(PublicGraph, ATileShapeThatCannotWorkIsAnError) {
  Graph graph;
  const Array x = graph.input("x", DType::Float32, {"m", "n"});
  const std::string message = error_of([&] { const Tiles tiles(graph, {8, 0}); });
  EXPECT_TRUE(message.starts_with("graph_test.cpp:")) << message;
  EXPECT_TRUE(message.ends_with("at least 1, but one is 0")) << message;
  {
    const Tiles tiles(graph, {8, 8, 8});
    graph.output("y", sum(x, {1}));
  }
  EXPECT_NE(error_of([&] { compile(graph); }).find("8 x 8 x 8 shape nothing"), std::string::npos);
}

TEST(PublicGraph, Reductions) {
  EXPECT_RESULT(sum(x, {-1}), 8, 15);
  EXPECT_RESULT(prod(x, {0}), 3, 5, 36);
  EXPECT_RESULT(x - min(x, {1}, true), 2, 0, 3, 0, 4, 8);
  EXPECT_RESULT(max(x, {0, 1}), 9);
  EXPECT_RESULT(mean(x, {0}), 2, 3, 6.5);
  EXPECT_RESULT(argmin(x, {0, 1}), 1);
  EXPECT_RESULT(argmax(x, {0}, false, DType::Int32), 0, 1, 1);
  EXPECT_RESULT(softmax(x * 0, {0}), 0.5, 0.5, 0.5, 0.5, 0.5, 0.5);
  EXPECT_RESULT(top_k(x, 2, 1).first, 4, 3, 9, 5);
  EXPECT_RESULT(top_k(x, 1, 1, false).second, 1, 0);
  EXPECT_RESULT(matmul(x, transpose(x, {1, 0})), 26, 44, 44, 107);
  EXPECT_RESULT(einsum("ij,ij->i", {x, x}), 26, 107);
}

TEST(PublicGraph, Movement) {
  EXPECT_RESULT(sum(reshape(x, {size(x, 1), size(x, 0)}), {1}), 4, 5, 14);
  EXPECT_RESULT(sum(expand_dims(x, -1), {-1}), 3, 1, 4, 1, 5, 9);
  EXPECT_RESULT(concat({slice(x, 1, -1, size(x, 1)), slice(x, 1, 0, 1)}, 1), 4, 3, 9, 1);
  EXPECT_RESULT(take(x, argmin(x, {1}), 1), 1, 3, 5, 1);
}

TEST(PublicGraph, CompilesOnceForAllSizesAndCopiesConstants) {
  Graph graph;
  Floats weights = {1, 10};
  const Array w = graph.constant({DType::Float32, {2}, weights.data()});
  graph.output("y", sum(graph.input("x", DType::Float32, {"n", 2}) * w, {1}));
  weights[0] = 7;
  const Model model = compile(graph);
  EXPECT_EQ(to_string(model.outputs()[0]), "y: float32[n]");
  Floats x = {1, 2, 3, 4};
  EXPECT_EQ(elements<float>(model.run({Tensor(DType::Float32, {2, 2}, x.data())})[0]),
            (Floats{21, 43}));
  EXPECT_EQ(elements<float>(model.run({Tensor(DType::Float32, {1, 2}, x.data())})[0]), Floats{21});
}

TEST(PublicGraph, MistakesNameTheirLine) {
  Graph graph;
  const Array x = graph.input("x", DType::Int32, {"n"});
  const std::string line = "graph_test.cpp:" + std::to_string(__LINE__ + 1);
  EXPECT_EQ(error_of([&] { sum(x, {1}); }), line + " (sum): a tensor of rank 1 has no axis 1");
  const auto says = [](const std::string& error, const std::string& part) {
    return error.find(part) != std::string::npos;
  };
  EXPECT_PRED2(says, error_of([&] { x * 0.5; }), "0.5 is no value of int32");
  EXPECT_PRED2(says, error_of([&] { x + Graph().input("y", DType::Int32, {}); }), "another graph");
  EXPECT_PRED2(says, error_of([&] { graph.input("x", DType::Bool, {}); }), "used twice");
  EXPECT_PRED2(says, error_of([&] { reshape(x, {sum(x, {0})}); }), "the elements of \"x\"");
  EXPECT_PRED2(says, error_of([&] { slice(x, 0, 0, 1, 0); }), "step");

  graph.output("y", x + 1);
  std::int32_t one = 1;
  EXPECT_EQ(*compile(graph).run({Tensor(DType::Int32, {1}, &one)})[0].data<std::int32_t>(), 2);
}

}  // namespace
}  // namespace tilefold
