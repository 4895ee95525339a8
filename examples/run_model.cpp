// Compiles a model that takes one float32 matrix, and runs it at two sizes.
//   build/examples/run_model softmax.onnx

#include <cstdint>
#include <iostream>
#include <numeric>
#include <vector>

#include "tilefold/tilefold.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_model MODEL.onnx\n";
    return 2;
  }
  try {
    const tilefold::Model model = tilefold::compile(argv[1], {.threads = 2});
    for (const std::int64_t columns : {2, 3}) {
      std::vector<float> row(columns);
      std::iota(row.begin(), row.end(), 0.0F);
      const tilefold::Tensor x(tilefold::DType::Float32, {1, columns}, row.data());  // no copy

      const tilefold::Tensor y = model.run({x}).front();
      if (y.type() != tilefold::DType::Float32) throw tilefold::Error("the output is not float32");
      for (std::int64_t i = 0; i < y.count(); ++i) std::cout << y.data<float>()[i] << ' ';
      std::cout << '\n';
    }
  } catch (const tilefold::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
