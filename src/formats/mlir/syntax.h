#pragma once

// What MLIR text says, as plain values. The custom and generic spellings of an operation give the
// same tree: aliases and resources are resolved, and names of values have become ids.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/error.h"
#include "support/file.h"
#include "tilefold/tensor.h"

namespace tilefold::mlir {

struct Position {
  std::size_t offset = 0;
  std::size_t line = 1, column = 1;
};

/// Its message ends with the line and a caret.
class SourceError : public PlacedError {
 public:
  SourceError(std::string_view text, Position position, std::string_view message);
};

/// The parameters of `!quant.uniform`: one of each, or one for each index along `axis`.
struct Quantization {
  std::optional<std::int64_t> axis;
  std::vector<double> scales;
  std::vector<std::int64_t> zero_points;

  bool operator==(const Quantization&) const = default;
};

struct ElementType {
  /// As in "f32", "i48", "ui8" or "index". A quantised type has its storage's: "i8" or "ui8".
  std::string name;
  /// The least type that holds it: Bool for i1, Int8 for i4, Int64 for i48 and index. Signless is
  /// signed. None if we have no such type, as for f8E5M2.
  std::optional<DType> storage;
  int bits = 0;
  std::optional<Quantization> quantization;

  bool operator==(const ElementType&) const = default;
};

inline constexpr std::int64_t kDynamic = -1;

struct Type {
  enum class Kind : std::uint8_t {
    Tensor,
    Shape,    ///< `!tosa.shape<n>`, which has the shape [n] and the element type index
    Element,  ///< a bare `f32`, or any type that we do not know, which has only its name
  };
  Kind kind = Kind::Element;
  ElementType element;
  std::optional<std::vector<std::int64_t>> shape;  ///< none if unranked; a size may be kDynamic

  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);

/// `dense<...>` or `dense_resource<...>`. The type has a storage and a fixed shape.
struct Constant {
  Type type;
  /// Narrow integers are sign-extended. A splat has rank 0 here, whatever its type's shape.
  Tensor elements;
};

struct Attribute;
struct NamedAttribute;
using List = std::vector<Attribute>;
using Dictionary = std::vector<NamedAttribute>;  ///< no name occurs twice

/// - monostate: a name without a value, or a dialect's attribute whose body we cannot read
/// - int64: any integer; `true` and `false` are 1 and 0
/// - double: any float, rounded to its type if it has one. A keyword's `2` stays an integer.
/// - string: `"A"`, `A`, `@A`, `<A>`, `#tosa.nan_mode<A>` and `#tosa<nan_mode A>` are all "A"
/// - List: `[1, 2]` and `array<i64: 1, 2>`
/// - Dictionary: `{a = 1}`, `#tosa.conv_quant<a = 1>` and `#tosa<conv_quant a = 1>`
/// - Type: `f32`, as in `acc_type = f32`
struct Attribute {
  std::variant<std::monostate, std::int64_t, double, std::string, List, Dictionary, Constant, Type>
      value;
};

struct NamedAttribute {
  std::string name;
  Attribute attribute;
  Position position;
};

/// Null if it is missing.
const Attribute* find(const Dictionary& dictionary, std::string_view name);

/// Null unless `attribute` is there and holds a `T`.
template <typename T>
const T* get(const Attribute* attribute) {
  return attribute == nullptr ? nullptr : std::get_if<T>(&attribute->value);
}

/// An index into the `values` of the enclosing function.
using ValueId = int;

struct Value {
  std::string name;  ///< as in "%arg0" or "%3#1"
  Type type;
  Position position;
};

struct Operation;

/// One block. It may use the values of the regions around it.
struct Region {
  std::vector<ValueId> arguments;
  std::vector<Operation> operations;  ///< without the terminator
  std::vector<ValueId> results;       ///< what its `return` or `tosa.yield` gives
  Position end;                       ///< of that terminator
};

struct Operation {
  std::string name;  ///< as in "tosa.add". Every call is a "func.call" with the string `callee`.
  std::vector<ValueId> operands, results;
  Dictionary attributes;  ///< its properties and keywords too
  /// `tosa.cond_if` has then and else, which take no arguments or one for each operand after the
  /// condition. `tosa.while_loop` has the condition and the body.
  std::vector<Region> regions;
  Position position;     ///< of its name
  std::string location;  ///< the name in its `loc(...)`, if any
};

struct Function {
  std::string name;
  bool is_public = true;
  std::vector<Value> values;
  std::optional<Region> body;  ///< none if it is only declared
  /// One for each argument and result, all distinct: from the attributes that producers write, or
  /// else "x" for `%x`, or else as in "arg0" and "output0".
  std::vector<std::string> input_names, output_names;
  Position position;
};

struct Module {
  Bytes text;
  std::vector<Function> functions;  ///< of nested modules too; no name occurs twice
};

/// Throws a SourceError.
[[noreturn]] void fail_at(const Module& module, Position position, std::string_view message);

/// Each operand is defined before its use, and has the type that the operation states for it.
Module parse(Bytes text);

/// The function called `name`, or if that is empty, `main` or the only public one. It has a body.
const Function& entry_function(const Module& module, std::string_view name);

}  // namespace tilefold::mlir
