// The Python tests cover the ops. These put the reader's error paths under the sanitizers.

#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>

#include "formats/onnx/read.h"
#include "support/error.h"

namespace tilefold::onnx {
namespace {

std::string text(int field, const std::string& value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(field, value);
  return bytes;
}

std::string number(int field, std::int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(field, value);
  return bytes;
}

/// y = Softmax<axis = 1>(MatMul(x, w)), for x of float32[n, 2] and w of float32[2, 3].
std::string small_model() {
  const std::string shape = text(1, text(2, "n")) + text(1, number(1, 2));
  const std::string x = text(1, "x") + text(2, text(1, number(1, 1) + text(2, shape)));
  const std::string w =
      number(1, 2) + number(1, 3) + number(2, 1) + text(8, "w") + text(9, std::string(24, '?'));
  const std::string product = text(1, "x") + text(1, "w") + text(2, "p") + text(4, "MatMul");
  const std::string softmax =
      text(1, "p") + text(2, "y") + text(4, "Softmax") + text(5, text(1, "axis") + number(3, 1));
  const std::string graph =
      text(1, product) + text(1, softmax) + text(5, w) + text(11, x) + text(12, text(1, "y"));
  return text(7, graph) + text(8, number(2, 21));
}

bool is_refused(std::string_view bytes) {
  // A buffer of the exact size lets a sanitizer see a read past its end.
  const std::vector<char> exact(bytes.begin(), bytes.end());
  try {
    verify(import(read_bytes({exact.data(), exact.size()}), {.ranks = {{"x", 2}}}));
    return false;
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return true;
  } catch (const graph::NeedsSpecialization&) {
    return false;
  }
}

TEST(Onnx, ImportsWithSymbolicSizes) {
  const graph::Graph graph = import(read_bytes(small_model()), {});
  ASSERT_EQ(graph.outputs().size(), 1);
  EXPECT_EQ(to_string(graph[graph.outputs()[0].node].shape, graph.facts().dim_names()), "[n, 3]");
}

TEST(Onnx, RefusesEveryTruncation) {
  const std::string whole = small_model();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(is_refused(whole.substr(0, size))) << size;
  }
}

TEST(Onnx, SurvivesEveryFlippedBit) {
  const std::string whole = small_model();
  std::size_t refused = 0;
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    refused += is_refused(damaged) ? 1 : 0;
  }
  EXPECT_GT(refused, 4 * whole.size());
}

}  // namespace
}  // namespace tilefold::onnx
