#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "graph/lower.h"
#include "graph/ops.h"
#include "structured/evaluator.h"
#include "support/error.h"

namespace tilefold::graph {

using Numbers = std::vector<double>;
using Integers = std::vector<std::int64_t>;

inline Tensor tensor(DType type, Integers shape, const Numbers& numbers) {
  Tensor result(type, std::move(shape));
  ensure(result.count() == std::ssize(numbers), "a test's numbers do not fill its tensor");
  for (int i = 0; i < result.count(); ++i) {
    Scalar::from_double(type, numbers[i]).write(result.data(), i);
  }
  return result;
}

/// 0, 1, 2 and so on.
inline Tensor ramp(Integers shape, DType type = DType::Float32) {
  Tensor result(type, std::move(shape));
  for (int i = 0; i < result.count(); ++i) Scalar::from_int(type, i).write(result.data(), i);
  return result;
}

inline Numbers numbers(const Tensor& tensor) {
  Numbers result;
  for (int i = 0; i < tensor.count(); ++i) {
    result.push_back(Scalar::read(tensor.type(), tensor.data(), i).as_double());
  }
  return result;
}

inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// Builds a graph and runs it on the evaluator.
class GraphTest : public testing::Test {
 protected:
  Size dim(const std::string& name) { return graph.facts().add_dim(name, name); }

  Value input(const std::string& name, Shape shape, DType type = DType::Float32) {
    return graph.add_input(name, type, std::move(shape));
  }

  Value integers(const Shape& elements, DType type = DType::Int64) {
    return from_sizes(graph, type, {std::ssize(elements)}, elements);
  }

  structured::Program program(const std::vector<Value>& outputs) const {
    Graph copy = graph;
    for (const Value output : outputs) copy.add_output("y", output);
    verify(copy);
    prune(copy);
    verify(copy);
    structured::Program result = lower(copy);
    verify(result);
    return result;
  }

  Tensor run(Value output, const std::vector<Tensor>& inputs) const {
    const structured::Program lowered = program({output});
    const Facts& facts = lowered.facts;
    const auto dims = bind_dims(lowered.signature, inputs, std::ssize(facts.dim_names()));
    if (const Check* check = facts.first_failure(dims)) throw Error(facts.explain(*check, dims));
    return evaluate(lowered, inputs, dims)[0];
  }

  Numbers result(Value output, const std::vector<Tensor>& inputs) const {
    return numbers(run(output, inputs));
  }

  Graph graph;
};

}  // namespace tilefold::graph
