#pragma once

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/linalg/syntax.h"

namespace tilefold::linalg {

/// An SSA value that is one element. Its type knows the signedness that MLIR's does not.
struct Value {
  std::string name;
  DType type = DType::Bool;
  std::optional<Scalar> constant;
};

/// Whether the expression changes from one point of a loop nest to another.
bool varies(const Size& size);

/// The text of a block of operations, under construction. A nested block's text goes into its
/// parent only with the op that holds it, so until then the parent can take ops that it needs.
class Block {
 public:
  /// Gives the index value of a symbol, by ops in the block that it is passed.
  using SymbolSource = std::function<std::string(Block&, Symbol)>;

  /// The body of a function.
  explicit Block(SymbolSource dims) : symbols_(std::move(dims)) {}
  /// The body of an op in `parent`. Only one of a loop nest has symbols of its own.
  explicit Block(Block* parent, SymbolSource axes_and_nodes = {});
  /// The body of an op that gives the local symbol `dim` the value `name`.
  Block(Block* parent, int dim, std::string name);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// A name that no other value of the function has.
  std::string fresh_name(std::string_view prefix = "");

  /// The result of an op that has no region and no effect. An equal op in scope is reused.
  template <typename... Args>
  std::string define(fmt::format_string<Args...> format, Args&&... args) {
    return intern(fmt::format(format, std::forward<Args>(args)...));
  }
  /// Adds any op, and returns its results.
  std::vector<std::string> add(std::string_view op, int results = 0);

  /// Constants stand at the start of the function.
  Value constant(Scalar scalar);
  Value constant(DType type, std::int64_t value) { return constant(Scalar::from_int(type, value)); }
  std::string constant(const Tensor& tensor);

  /// A value of type `index`.
  std::string index(const Size& size);
  /// A number if it is constant, as the bracketed lists of the tensor dialect take it.
  std::string number_or_index(const Size& size);
  Value integer(const Size& size, DType type);
  /// Whether `left` and `right` compare as `predicate`, one of arith.cmpi's, says.
  Value compare(std::string_view predicate, const Size& left, const Size& right);
  /// Selects one of two index values.
  std::string choose(const Value& condition, const std::string& then, const std::string& otherwise);

  /// Puts a comment before the next op, unless the op before that one has the same.
  void announce(std::string comment) { comment_ = std::move(comment); }
  void assert_that(const Value& condition, std::string_view message);

  /// The block in braces. `arguments` are as in `%a: f32`.
  std::string region(const std::vector<std::string>& arguments = {}) const;
  /// Continues an op of this block on the next line.
  std::string line_break() const;

 private:
  std::string intern(std::string op);
  std::string intern_constant(std::string attribute, const std::function<std::string()>& name);
  bool belongs_to_parent(const Size& size) const;
  std::string index(const Term& term);
  std::string index(const Factor& factor);

  Block* parent_ = nullptr;
  Block* function_ = this;
  SymbolSource symbols_;
  int dim_ = -1;
  int depth_ = 1;
  bool is_scalar_ = false;  ///< whether it is inside a loop nest
  std::string constants_, text_;
  std::string comment_, last_comment_;
  std::unordered_map<std::string, std::string> defined_;  ///< the name of each op's result
  std::unordered_map<std::string, int> names_taken_;      ///< for each prefix
};

}  // namespace tilefold::linalg
