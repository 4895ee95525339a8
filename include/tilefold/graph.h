#pragma once

// Building a program in C++. Operands have one element type and broadcast as in NumPy, and axes may
// be negative. A mistake is an Error that names the caller's file and line.

#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "tilefold/model.h"

namespace tilefold {

/// A tensor that a graph computes.
class Array {
 public:
  DType type() const;
  int rank() const;

 private:
  friend struct GraphAccess;
  Array(std::shared_ptr<traced::Recording> recording, int id)
      : recording_(std::move(recording)), id_(id) {}

  std::shared_ptr<traced::Recording> recording_;
  int id_;
};

/// An array or a number, and the line that passes it. A number takes the type of the other
/// operands, or is a size.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Array array, std::source_location where = std::source_location::current())
      : value_(std::move(array)), where_(where) {}
  Operand(double number, std::source_location where = std::source_location::current())
      : value_(number), where_(where) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend struct GraphAccess;
  std::variant<Array, double> value_;
  std::source_location where_;
};

/// Copies share the graph. One thread at a time may add to it.
class Graph {
 public:
  Graph();

  /// A size that is a name is left to each call.
  Array input(std::string name, DType type, const std::vector<Dimension>& shape);
  /// Copies the elements.
  Array constant(const Tensor& tensor);
  void output(std::string name, const Array& array);

 private:
  friend struct GraphAccess;
  std::shared_ptr<traced::Recording> recording_;
};

/// While it lives, reductions and elementwise ops that join the graph and have as many axes as
/// `sizes` run in tiles of that shape. A reduction's axes are its operand's.
class Tiles {
 public:
  Tiles(const Graph& graph, const std::vector<std::int64_t>& sizes,
        std::source_location where = std::source_location::current());
  /// The same for products: `rows` by `columns` of the result, over `depth` terms at a time.
  [[nodiscard]] static Tiles for_products(
      const Graph& graph, std::int64_t rows, std::int64_t columns, std::int64_t depth,
      std::source_location where = std::source_location::current());
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
  ~Tiles();

 private:
  Tiles(const Graph& graph, const std::vector<std::int64_t>& sizes, bool is_for_products,
        std::source_location where);

  std::shared_ptr<traced::Recording> recording_;
};

/// Compiles the graph as it stands, once for all sizes.
Model compile(const Graph& graph, const Options& options = {});

Array operator+(const Operand& a, const Operand& b);
Array operator-(const Operand& a, const Operand& b);
Array operator*(const Operand& a, const Operand& b);
Array operator/(const Operand& a, const Operand& b);
Array operator-(const Operand& x);
Array less(const Operand& a, const Operand& b);
Array equal(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
Array maximum(const Operand& a, const Operand& b);
Array where(const Operand& condition, const Operand& then, const Operand& otherwise);
Array abs(const Operand& x);
Array sqrt(const Operand& x);
Array exp(const Operand& x);
Array log(const Operand& x);
Array tanh(const Operand& x);
Array cast(const Operand& x, DType type);

using Axes = std::vector<std::int64_t>;

Array sum(const Operand& x, const Axes& axes, bool keepdims = false);
Array prod(const Operand& x, const Axes& axes, bool keepdims = false);
Array min(const Operand& x, const Axes& axes, bool keepdims = false);
Array max(const Operand& x, const Axes& axes, bool keepdims = false);
Array mean(const Operand& x, const Axes& axes, bool keepdims = false);
/// Over several axes the index is the flat one.
Array argmin(const Operand& x, const Axes& axes, bool keepdims = false,
             DType index_type = DType::Int64);
Array argmax(const Operand& x, const Axes& axes, bool keepdims = false,
             DType index_type = DType::Int64);
Array softmax(const Operand& x, const Axes& axes);
/// The values, best first, and their int64 indices.
std::pair<Array, Array> top_k(const Operand& x, const Operand& k, int axis, bool largest = true);
Array matmul(const Operand& a, const Operand& b);
Array einsum(const std::string& equation, const std::vector<Operand>& operands);

/// The size of an axis, as an int64 of rank 0 that may stand wherever a size does.
Array size(const Operand& x, int axis);
Array reshape(const Operand& x, const std::vector<Operand>& sizes);
/// Inserts an axis of size 1, which is `axis` in the result.
Array expand_dims(const Operand& x, int axis);
Array transpose(const Operand& x, const Axes& permutation);
/// As `start:stop:step` in Python.
Array slice(const Operand& x, int axis, const Operand& start, const Operand& stop,
            std::int64_t step = 1);
Array concat(const std::vector<Operand>& arrays, int axis);
/// An index out of range fails the call.
Array take(const Operand& x, const Operand& indices, int axis);

}  // namespace tilefold
