#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/tosa/import.h"
#include "graph/ops.h"

namespace tilefold::tosa {

using graph::Axes;
using Integers = std::vector<std::int64_t>;

/// One operation while it is imported. It notes what the op asks for, so that no operand, attribute
/// or region is ever ignored by mistake. The fields of `quantization_info` count as attributes.
class Call {
 public:
  Call(Importer& importer, const mlir::Operation& op);

  graph::Graph& graph() const { return importer_.graph(); }
  const mlir::Operation& operation() const { return op_; }

  Value operand(int position);
  std::optional<Value> optional_operand(int position);
  std::vector<Value> operands();
  /// The declared type of the first result. Its elements have a storage.
  const mlir::Type& result() const;
  DType result_type() const { return *result().element.storage; }

  /// There must be `count` of them. One that cannot run need not be imported.
  std::span<const mlir::Region> regions(int count);
  /// Imports one of those on these arguments, and gives its results.
  std::vector<Value> import_region(int position, std::span<const Value> arguments);
  /// Imports the function that a `func.call` calls, on its operands.
  std::vector<Value> import_callee();

  /// Null if it is missing. An attribute that cannot change the result needs no more than this.
  const mlir::Attribute* find(std::string_view name);
  /// `T` is one of the types that an Attribute holds.
  template <typename T>
  std::optional<T> optional(std::string_view name) {
    const mlir::Attribute* attribute = find(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(&attribute->value)) return *value;
    fail_on_kind(name, {T()});
  }
  template <typename T>
  T required(std::string_view name) {
    const std::optional<T> value = optional<T>(name);
    if (!value) graph().fail("attribute \"{}\" is missing", name);
    return *value;
  }

  /// Required unless it has a default.
  bool flag(std::string_view name, std::optional<bool> otherwise = {});
  /// An integer or a float.
  double real(std::string_view name);
  /// The attribute "axis", which is never negative.
  int axis(int rank);
  /// Which of `choices` the attribute is, if it is there.
  std::optional<std::string_view> choice(std::string_view name,
                                         std::initializer_list<std::string_view> choices);
  /// The attribute "nan_mode". It is Propagate where `input` holds no floats.
  graph::NanMode nan_mode(Value input);

  /// Lists of `count` entries. These are operand `position` in some versions of TOSA, and the
  /// attribute `name` in others.
  Integers integers(std::string_view name, int count, int position = kNoOperand);
  Shape sizes(std::string_view name, std::optional<int> count, int position);

  /// Reports a mistake in an attribute that is there. `complaint` reads as in "must be positive".
  [[noreturn]] void fail_on(std::string_view name, std::string_view complaint) const;
  /// Fails if the op has not asked for everything that the operation gives it.
  void check_all_used() const;

 private:
  static constexpr int kNoOperand = -1;

  Integers list(std::string_view name);
  [[noreturn]] void fail_on_kind(std::string_view name, const mlir::Attribute& expected) const;

  Importer& importer_;
  const mlir::Operation& op_;
  std::vector<const mlir::NamedAttribute*> attributes_;
  std::vector<bool> used_operands_, used_attributes_, used_regions_;
};

}  // namespace tilefold::tosa
