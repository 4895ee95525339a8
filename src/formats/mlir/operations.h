#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/mlir/reader.h"

namespace tilefold::mlir {

/// A block's argument, before the block.
struct Argument {
  Token name;
  Type type;
};

/// `%x: tensor<f32>`
Argument parse_argument(Reader& reader);

/// Parses the operations of one function, and resolves the names of their values.
class OperationParser {
 public:
  explicit OperationParser(Reader& reader) : reader_(reader) {}

  Operation operation();
  /// `{...}`, which has `arguments` unless it starts with a label that lists its own.
  Region region(std::vector<Argument> arguments = {});

  std::vector<Value> take_values() { return std::move(values_); }

 private:
  /// `%x` or `%x:2`
  struct Results {
    Token name;
    std::int64_t count = 1;
  };
  /// An operation with what its text says besides.
  struct Draft : Operation {
    std::vector<Position> uses;                      ///< of the operands
    std::vector<Token> assigned;                     ///< the `%a` of each `%a = %operand`
    std::optional<std::vector<Type>> operand_types;  ///< if they are stated
    std::vector<Type> result_types;
  };

  std::vector<Results> results();
  void operand(Draft& draft);
  void operand_list(Draft& draft);
  void signature(Draft& draft);
  void generic_form(Draft& draft);
  void custom_form(Draft& draft, bool has_results);
  bool custom_item(Draft& draft);
  void custom_types(Draft& draft, bool has_results);
  void condition_types(Draft& draft);
  void control_flow(Draft& draft);
  void check_operands(const Draft& draft) const;
  void define_results(Draft& draft, const std::vector<Results>& groups);
  void define(const Token& name, ValueId first, std::int64_t count);
  std::vector<Argument> label();

  Reader& reader_;
  std::vector<Value> values_;
  struct Group {
    ValueId first;
    std::int64_t count;
  };
  std::unordered_map<std::string_view, Group> visible_;
  std::vector<std::string_view> definitions_;  ///< the keys of `visible_`, in order
  int open_regions_ = 0;
};

}  // namespace tilefold::mlir
