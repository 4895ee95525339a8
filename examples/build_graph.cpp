// Builds "the nearest centroid of each point" as a graph, and runs it.

#include <array>
#include <cstdint>
#include <iostream>

#include "tilefold/tilefold.h"

using tilefold::Array;
using tilefold::DType;

int main() {
  try {
    tilefold::Graph graph;
    const Array points = graph.input("points", DType::Float32, {"n", "d"});
    const Array centroids = graph.input("centroids", DType::Float32, {"k", "d"});
    const Array offsets = expand_dims(points, 1) - centroids;
    const Array distances = sum(offsets * offsets, {-1});
    {
      const tilefold::Tiles tiles(graph, {8, 64});  // 8 points by 64 centroids at a time
      graph.output("nearest", argmin(distances, {-1}));
    }
    const tilefold::Model model = tilefold::compile(graph);

    std::array<float, 6> xy = {0, 1, 9, 9, 4, 4};
    std::array<float, 4> centres = {0, 0, 8, 8};
    const tilefold::Tensor nearest =
        model.run({tilefold::Tensor(DType::Float32, {3, 2}, xy.data()),
                   tilefold::Tensor(DType::Float32, {2, 2}, centres.data())})[0];
    for (std::int64_t i = 0; i < nearest.count(); ++i)
      std::cout << nearest.data<std::int64_t>()[i] << ' ';
    std::cout << '\n' << to_string(model.explain());
  } catch (const tilefold::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
