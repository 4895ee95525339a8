#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/linalg/tensors.h"
#include "structured/program.h"

namespace tilefold::linalg {

using structured::Axis;

/// The element of a tensor that each point of a loop nest reads.
struct Element {
  TensorValue tensor;
  std::vector<Size> indices;
};

/// Whether each index is an offset plus axes with fixed, positive strides. Only such an element can
/// be an operand: Linalg's maps have no symbols, and its tiling takes them to be increasing.
bool is_strided(const Element& element);

/// Builds one linalg.generic.
class Generic {
 public:
  /// `nodes` gives the value that a Node symbol stands for.
  Generic(Block& outer, std::vector<Axis> axes, std::function<Value(int)> nodes = {});

  Block& body() { return body_; }
  /// The extents of the kept axes.
  Shape result_shape() const { return extents(false); }
  /// How many elements each result is reduced from.
  Size reduced_count() const { return product(extents(true)); }

  /// By an operand if it can be one, else by tensor.extract.
  Value read(const Element& element);
  /// Gives 0, and reads nothing, where `condition` is false.
  Value read_if(const Value& condition, const Element& element);
  /// Adds a result of `result_shape()`, and returns its element so far.
  Value add_output(const TensorValue& initial);

  /// Ends the body by yielding a value for each output, and returns the results.
  std::vector<TensorValue> finish(const std::vector<Value>& yielded);
  /// The same without reduced axes, and with `value` as the only output.
  TensorValue finish_map(const Value& value);

 private:
  struct Operand : Element {
    Value argument;
  };

  Shape extents(bool reduced) const;
  Value add_operand(std::vector<Operand>& operands, Element element, std::string_view prefix);
  void cover_axes(DType type);
  std::string print_map(const Operand& operand) const;
  std::string print() const;

  Block& outer_;
  Block body_;
  std::vector<Axis> axes_;
  std::vector<Operand> inputs_, outputs_;
};

/// Kept axes with these extents.
std::vector<Axis> parallel_axes(const Shape& shape);
/// Each point reads its own element.
Element at_each_point(const TensorValue& tensor);

}  // namespace tilefold::linalg
