#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "formats/onnx/definition.h"
#include "formats/onnx/item.h"

namespace tilefold::onnx {

using graph::Axes;
using Integers = std::vector<std::int64_t>;

/// One for each input of a node or a subgraph; none where it is left out.
using Arguments = std::vector<std::optional<Item>>;

/// Imports the graphs among a node's attributes.
class SubgraphImporter {
 public:
  virtual ~SubgraphImporter() = default;

  /// The outputs with these numbers, unless they need an input that is left out.
  virtual std::optional<Items> import(const Subgraph& subgraph, const Arguments& arguments,
                                      const std::vector<int>& outputs) = 0;
};

/// One node while it is imported. It notes what the op asks for, so that no input or attribute is
/// ever ignored by mistake.
class Call {
 public:
  Call(graph::Graph& graph, const Node& node, Arguments inputs, SubgraphImporter& importer);

  graph::Graph& graph() const { return graph_; }
  Opset opset() const { return node_.opset; }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_output(int position) const;

  Value input(int position);
  std::optional<Value> optional_input(int position);
  /// All of them, and at least one.
  std::vector<Value> inputs();
  /// For the inputs that need not be tensors.
  Item item(int position);
  std::optional<Item> optional_item(int position);
  Items items_from(int first);
  /// These fail on a sequence or an optional.
  Value tensor(const Item& item) const;
  Values tensors(const Items& items) const;

  const Subgraph& subgraph(std::string_view name);
  /// Imports it for these inputs, and gives its outputs.
  Items run(const Subgraph& subgraph, const Items& arguments);
  /// The same for one output, if that needs only those of the first inputs that are given.
  std::optional<Item> run_for(const Subgraph& subgraph, int output, Arguments arguments);

  /// `T` is one of the types that an Attribute holds.
  template <typename T>
  std::optional<T> optional(std::string_view name) {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(attribute)) return *value;
    fail_on_kind(name, T(), *attribute);
  }
  template <typename T>
  T required(std::string_view name) {
    const std::optional<T> value = optional<T>(name);
    if (!value) graph_.fail("attribute \"{}\" is missing", name);
    return *value;
  }

  std::int64_t integer(std::string_view name, std::int64_t otherwise);
  /// An integer above 0, which is required unless it has a default.
  std::int64_t positive(std::string_view name, std::optional<std::int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  double real(std::string_view name, float otherwise);
  /// The attribute "axis", counted from the front.
  int axis(int rank, std::int64_t otherwise);
  DType type(std::string_view name, std::optional<DType> otherwise = {});
  /// Which of `choices` a string attribute is. The first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// A list that is the attribute `name` before opset `moved`, and an input from then on.
  std::optional<Integers> integers(std::string_view name, int position, Opset moved);
  std::optional<Shape> sizes(std::string_view name, int position, Opset moved);
  /// Accepts an attribute that cannot change the result.
  void allow(std::string_view name) { find(name); }

  /// Fails if the op has not asked for everything that the node gives it.
  void check_all_used() const;

 private:
  const Attribute* find(std::string_view name);
  [[noreturn]] void fail_on_kind(std::string_view name, const Attribute& expected,
                                 const Attribute& found) const;

  graph::Graph& graph_;
  const Node& node_;
  Arguments inputs_;
  SubgraphImporter& importer_;
  std::vector<bool> used_inputs_;
  std::set<std::string_view> used_attributes_;
};

template <typename T>
Value list_constant(Call& call, DType type, const std::vector<T>& elements) {
  const Tensor tensor(type, {static_cast<std::int64_t>(elements.size())});
  std::ranges::copy(elements, tensor.data<T>());
  return constant(call.graph(), tensor);
}

}  // namespace tilefold::onnx
