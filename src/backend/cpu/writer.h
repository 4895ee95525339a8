#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "support/scalar.h"

namespace tilefold::cpu {

/// An LLVM value: one vector of a tile, or a scalar. A bool is an i1 and a half type an i16.
struct Vector {
  DType element = DType::Int64;
  int lanes = 1;
  std::string name;
  std::optional<Scalar> constant;  ///< if every lane is known to hold it
};

std::string type_name(DType element, int lanes);
/// How an overloaded intrinsic's name spells the type, as in "v8f32".
std::string type_suffix(DType element, int lanes);
inline std::string type_name(const Vector& value) { return type_name(value.element, value.lanes); }
inline std::string typed(const Vector& value) { return type_name(value) + " " + value.name; }

Vector constant(Scalar value, int lanes);
/// An integer constant of `model`'s type.
Vector constant_like(const Vector& model, std::int64_t value);
inline Vector integer(std::int64_t value) { return constant_like({}, value); }
/// `first`, `first + 1` and so on.
Vector sequence(DType element, int lanes, std::int64_t first);

/// Collects the text of one LLVM function, and the declarations that it needs.
class Writer {
 public:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += "  ";
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  /// Writes an instruction that has a result, and gives the result's name.
  template <typename... Args>
  std::string named(fmt::format_string<Args...> format, Args&&... args) {
    std::string name = fresh_name();
    line("{} = {}", name, fmt::format(format, std::forward<Args>(args)...));
    return name;
  }

  template <typename... Args>
  Vector value(DType element, int lanes, fmt::format_string<Args...> format, Args&&... args) {
    return {element, lanes, named(format, std::forward<Args>(args)...)};
  }

  Vector binary(std::string_view op, const Vector& a, const Vector& b);
  /// `predicate` is as in "icmp slt".
  Vector compare(std::string_view predicate, const Vector& a, const Vector& b);
  Vector select(const Vector& condition, const Vector& then, const Vector& otherwise);
  Vector convert(std::string_view op, const Vector& a, DType to);
  /// Calls a function whose result has its first operand's type.
  Vector call(const std::string& function, const std::vector<Vector>& operands);
  Vector intrinsic(std::string_view name, const std::vector<Vector>& operands);

  Vector splat(const Vector& scalar, int lanes);
  /// Lanes of `b` are numbered after those of `a`.
  Vector shuffle(const Vector& a, const Vector& b, std::span<const int> lanes);
  Vector lane(const Vector& vector, int index);
  Vector from_lanes(const std::vector<Vector>& scalars);

  std::string fresh_name() { return fmt::format("%v{}", names_++); }
  void start_block(const std::string& name);
  void branch(const Vector& condition, const std::function<void()>& then,
              const std::function<void()>& otherwise);
  const std::string& block() const { return block_; }

  /// A place in the text, at which `insert` can later put what refers to things written after it.
  std::size_t mark() const { return body_.size(); }
  void insert(std::size_t mark, const std::string& text) { body_.insert(mark, text); }

  void declare(std::string declaration) { declarations_.insert(std::move(declaration)); }
  /// The module. `header` is the function's text up to its opening brace.
  std::string finish(const std::string& header) &&;

 private:
  std::string body_;
  std::string block_ = "%entry";
  std::set<std::string> declarations_;
  int names_ = 0;
};

}  // namespace tilefold::cpu
