#pragma once

// What all front ends share: a model is read once, and imported into a graph for each
// specialisation.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tilefold/tensor.h"

namespace tilefold::formats {

/// One axis as the model declares it: fixed, named, or with neither, unknown.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;
};

/// An input or output as the model declares it.
struct Declaration {
  std::string name;
  std::optional<DType> type;                    ///< an input always has one
  std::optional<std::vector<Dimension>> shape;  ///< none if the rank is not declared
  bool has_default = false;                     ///< an initialiser gives this input a value
  std::optional<Tensor> default_value;          ///< that value, if it can be read
};

/// The shape of an input that declares one, with a new symbol for each open axis.
Shape declared_shape(const Declaration& input, Facts& facts);

/// One for each of a model's inputs; none where its default stands.
using InputValues = std::vector<std::optional<graph::Value>>;

/// A model that has been read and found well formed. Copies share it, and nothing changes it.
struct Model {
  std::vector<Declaration> inputs, outputs;
  /// Fails if the outputs with these numbers need an unsupported op.
  std::function<void(const std::vector<int>&)> check_ops;
  /// Adds what computes the outputs with these numbers.
  std::function<std::vector<graph::Value>(graph::Graph&, const InputValues&,
                                          const std::vector<int>&)>
      build;
};

/// The message that lists unsupported ops with how often each occurs.
std::string list_unsupported(const std::map<std::string, int>& counts);

struct ImportOptions {
  /// How sure a guess must be.
  Confidence needed = Confidence::Certain;
  /// Whether it is a rule, and no guess, that axes with one name are equal.
  bool trusts_names = false;
  /// The user's facts about the inputs' named sizes.
  std::vector<std::string> assume;
  /// Inputs with known contents. They are not inputs of the graph.
  std::map<std::string, Tensor> fixed_contents;
  std::map<std::string, std::vector<std::int64_t>> fixed_shapes;
  /// Ranks for inputs that declare none. Without one, import throws NeedsSpecialization.
  std::map<std::string, int> ranks;
  /// Inputs with a default that the call passes all the same. The others are constants.
  std::set<std::string> overridden;
  /// The outputs to compute, in order; none means all.
  std::vector<std::string> outputs;
};

/// The graph's inputs are the model's, in their order, without those that are constants. Inputs
/// that the outputs do not need are kept.
graph::Graph import(const Model& model, const ImportOptions& options, const Poll& poll = {});

/// Throws an Error that lists, with their counts, all unsupported ops that `outputs` (none means
/// all) need. `import` does this too, but may ask to be specialised first.
void check_supported(const Model& model, const std::vector<std::string>& outputs = {});

/// Throws an Error if one of `assume` is malformed, names no size of the inputs or is seen to
/// contradict the others. `import` does this too, but may ask to be specialised first.
void check_assumptions(const Model& model, const std::vector<std::string>& assume);

}  // namespace tilefold::formats
