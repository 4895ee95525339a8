#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "tilefold/tilefold.h"

namespace tilefold {
namespace {

using namespace std::string_view_literals;

// g (float[m, n] x, int64[1] axes) => (float[] y) { y = ReduceSum<keepdims = 0>(x, axes) }
constexpr std::string_view kSumOver =
    "\x08\x0a\x3a\x65\x0a\x2a\x0a\x01\x78\x0a\x04\x61\x78\x65\x73\x12\x01\x79\x22\x09\x52\x65"
    "\x64\x75\x63\x65\x53\x75\x6d\x2a\x0f\x0a\x08\x6b\x65\x65\x70\x64\x69\x6d\x73\x18\x00\xa0"
    "\x01\x02\x3a\x00\x12\x01\x67\x5a\x15\x0a\x01\x78\x12\x10\x0a\x0e\x08\x01\x12\x0a\x0a\x03"
    "\x12\x01\x6d\x0a\x03\x12\x01\x6e\x5a\x12\x0a\x04\x61\x78\x65\x73\x12\x0a\x0a\x08\x08\x07"
    "\x12\x04\x0a\x02\x08\x01\x62\x09\x0a\x01\x79\x12\x04\x0a\x02\x08\x01\x42\x04\x0a\x00\x10"
    "\x15"sv;

Model sum_over() { return compile(std::as_bytes(std::span(kSumOver))); }

template <typename T>
Tensor tensor(DType type, std::vector<std::int64_t> shape, const std::vector<T>& elements) {
  Tensor result(type, std::move(shape));
  std::ranges::copy(elements, result.data<T>());
  return result;
}

Tensor matrix() { return tensor<float>(DType::Float32, {2, 3}, {1, 2, 3, 4, 5, 6}); }
Tensor axes(std::int64_t axis) { return tensor<std::int64_t>(DType::Int64, {1}, {axis}); }

std::vector<float> floats(const Tensor& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.count()};
}

TEST(Model, RunsByPositionAndByName) {
  const Model model = sum_over();
  EXPECT_EQ(to_string(model.inputs()[0]), "x: float32[m, n]");
  EXPECT_EQ(floats(model.run({matrix(), axes(0)})[0]), (std::vector<float>{5, 7, 9}));
  const NamedTensors inputs{{"axes", axes(1)}, {"x", matrix()}};
  for (const NamedTensors& outputs : {model.run(inputs), model.evaluate(inputs)}) {
    EXPECT_EQ(outputs[0].first, "y");
    EXPECT_EQ(floats(outputs[0].second), (std::vector<float>{6, 15}));
  }
  EXPECT_EQ(model.explain(inputs).kernels.size(), 1);
}

TEST(Model, ProfilesAndDrawsAfterItIsGone) {
  const Report report = sum_over().profile({{"axes", axes(1)}, {"x", matrix()}});
  EXPECT_GT(report.kernels.at(0).floor_seconds.value_or(0), 0);
  EXPECT_NE(report.html().find("reduce sum over [1]"), std::string::npos);
}

TEST(Model, WritesIntoTheCallersTensors) {
  const Model model = sum_over();
  const Tensor columns(DType::Float32, {3}), rows(DType::Float32, {2});
  EXPECT_EQ(model.run({matrix(), axes(0)}, {columns})[0].data(), columns.data());
  EXPECT_EQ(floats(model.run({matrix(), axes(0)}, {Tensor()})[0]), floats(columns));
  const NamedTensors inputs{{"x", matrix()}, {"axes", axes(1)}};
  EXPECT_EQ(model.run(inputs, {{"y", rows}})[0].second.data(), rows.data());

  EXPECT_THROW(model.run({matrix(), axes(1)}, {columns}), Error);
  EXPECT_THROW(model.run({matrix(), axes(0)}, {columns, rows}), Error);
  EXPECT_THROW(model.run(inputs, {{"y", rows}, {"y", rows}}), Error);
  EXPECT_THROW(model.run(inputs, {{"y", Tensor(DType::Float32, {2}, nullptr)}}), Error);
  EXPECT_THROW(model.run(inputs, {{"y", Tensor(DType::Float32, {2}, inputs[1].second.data())}}),
               Error);
  EXPECT_EQ(floats(columns), (std::vector<float>{5, 7, 9}));
  EXPECT_EQ(floats(rows), (std::vector<float>{6, 15}));
}

TEST(Model, TakesMisalignedInputs) {
  const auto misaligned = [](const Tensor& aligned) {
    const Tensor storage(DType::UInt8, {static_cast<std::int64_t>(aligned.bytes()) + 1});
    std::memcpy(storage.data<char>() + 1, aligned.data(), aligned.bytes());
    return Tensor(aligned.type(), aligned.shape(), storage.data<char>() + 1, storage.owner());
  };
  const Tensor sums = sum_over().run({misaligned(matrix()), misaligned(axes(1))})[0];
  EXPECT_EQ(floats(sums), (std::vector<float>{6, 15}));
}

TEST(Model, RefusesMistakes) {
  const Model model = sum_over();
  EXPECT_THROW(model.run({matrix()}), Error);
  EXPECT_THROW(model.run({Tensor(), axes(0)}), Error);
  EXPECT_THROW(model.run({Tensor(DType::Float32, {2, 3}, nullptr), axes(0)}), Error);
  EXPECT_THROW(model.run({matrix(), axes(2)}), Error);
  EXPECT_THROW(model.lower(Level::Graph), Error);
  EXPECT_THROW(compile(std::as_bytes(std::span(kSumOver)), {.threads = -1}), Error);
  EXPECT_THROW(compile(std::as_bytes(std::span(kSumOver)), {.isa = "sse"}), Error);
}

TEST(Model, ServesThreadsFromTheFirstCall) {
  const Model model = sum_over();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 20; ++call) {
        EXPECT_EQ(floats(model.run({matrix(), axes(call % 2)})[0])[0], call % 2 == 0 ? 5 : 6);
      }
    });
  }
}

}  // namespace
}  // namespace tilefold
