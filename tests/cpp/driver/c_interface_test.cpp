#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "support/file.h"
#include "tilefold/c.h"

namespace tilefold {
namespace {

class CInterface : public testing::Test {
 protected:
  CInterface() {
    write_file(path, {R"(func.func @main(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
      %y = tosa.abs %x : (tensor<?x2xi32>) -> tensor<?x2xi32>
      return %y : tensor<?x2xi32>
    })"});
    const std::array<const char*, 3> options{"threads=1", "precompile=1"};
    EXPECT_STREQ(tilefold_compile(path.c_str(), options.data(), &model), nullptr);
  }
  ~CInterface() override {
    tilefold_close(model);
    std::filesystem::remove(path);
  }

  /// The elements, or else the error.
  std::string result(const DLTensor& input) const {
    DLManagedTensor* y = nullptr;
    if (const char* error = tilefold_run(model, &input, 1, &y, 1)) return error;
    std::string text;
    for (int i = 0; i < 2 * y->dl_tensor.shape[0]; ++i)
      text += std::to_string(static_cast<const int*>(y->dl_tensor.data)[i]);
    y->deleter(y);
    return text;
  }

  template <typename Change>
  std::string result_with(Change&& change) const {
    DLTensor changed = x;
    change(changed);
    return result(changed);
  }

  std::string path = testing::TempDir() + std::to_string(getpid()) + ".mlir";
  tilefold_model* model = nullptr;
  std::array<int, 6> elements{-1, 2, -3, 4, -5, 6};
  std::array<std::int64_t, 2> shape{3, 2};
  DLTensor x{elements.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape.data(), nullptr, 0};
};

void expect_in(const std::string& text, const std::string& part) {
  EXPECT_NE(text.find(part), std::string::npos) << text;
}

TEST_F(CInterface, DescribesItsPorts) {
  const tilefold_port& port = *tilefold_input(model, 0);
  EXPECT_STREQ(port.name, "x");
  EXPECT_EQ(port.dtype.bits, 32);
  EXPECT_EQ(std::vector(port.shape, port.shape + port.ndim), (std::vector<std::int64_t>{-1, 2}));
  EXPECT_NE(tilefold_output(model, 0), nullptr);
  EXPECT_EQ(tilefold_output(model, 1), nullptr);
}

TEST_F(CInterface, TakesAnyStrides) {
  std::array<std::int64_t, 2> strides{};
  const auto with_strides = [&](std::int64_t rows, std::int64_t columns, int first) {
    strides = {rows, columns};
    return result_with([&](DLTensor& tensor) {
      tensor.strides = strides.data();
      tensor.byte_offset = first * sizeof(int);
    });
  };
  EXPECT_EQ(result(x), "123456");
  EXPECT_EQ(with_strides(2, 1, 0), "123456");
  EXPECT_EQ(with_strides(1, 3, 0), "142536");
  EXPECT_EQ(with_strides(-2, -1, 5), "654321");
  EXPECT_EQ(with_strides(0, 1, 2), "343434");
  shape[0] = 0;
  EXPECT_EQ(result_with([](DLTensor& tensor) { tensor.data = nullptr; }), "");
}

TEST_F(CInterface, NamesWhatIsWrongWithATensor) {
  expect_in(result_with([](DLTensor& t) { t.dtype.code = kDLFloat; }), "\"x\" must be int32");
  expect_in(result_with([](DLTensor& t) { t.dtype.lanes = 4; }), "\"x\" has an unknown element");
  expect_in(result_with([](DLTensor& t) { t.ndim = 1; }), "must have rank 2");
  expect_in(result_with([](DLTensor& t) { t.ndim = -1; }), "rank from 0 to 32");
  expect_in(result_with([](DLTensor& t) { t.shape = nullptr; }), "has no shape");
  expect_in(result_with([](DLTensor& t) { t.data = nullptr; }), "data pointer is null");
  expect_in(result_with([](DLTensor& t) { t.device = {}; }), "must be in host memory");
  EXPECT_EQ(result(x), "123456");
}

TEST_F(CInterface, NamesWhatIsWrongWithACall) {
  std::array<DLManagedTensor*, 2> y{};
  expect_in(tilefold_run(model, &x, 0, y.data(), 1), "takes 1 input");
  expect_in(tilefold_run(model, &x, 1, y.data(), 2), "has 1 output");
  expect_in(tilefold_run(model, nullptr, 1, y.data(), 1), "is null");
  expect_in(tilefold_run(nullptr, &x, 1, y.data(), 1), "the model is null");

  tilefold_model* other = model;
  const auto compile_with = [&](const char* option) {
    return tilefold_compile(path.c_str(), std::array<const char*, 2>{option}.data(), &other);
  };
  expect_in(compile_with("threads"), "must be name=value");
  expect_in(compile_with("threads=two"), "must be an integer");
  expect_in(compile_with("colour=red"), "there is no option \"colour\"");
  expect_in(tilefold_compile(nullptr, nullptr, &other), "the path is null");
  expect_in(tilefold_load(path.c_str(), nullptr, &other), "no compiled library");
  EXPECT_EQ(other, nullptr);
}

}  // namespace
}  // namespace tilefold
