#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "structured/body.h"
#include "tile/ir.h"

namespace tilefold::tile {

using Values = std::vector<ValueId>;

/// Builds a function. An instruction without effects is folded if it can be, shared with an equal
/// one, and placed outside every loop that it does not depend on. Operands are expanded as needed.
class Builder {
 public:
  explicit Builder(int vector_lanes);
  /// The function, without the instructions that nothing uses.
  Function finish(std::vector<DType> buffers) &&;

  Type type(ValueId value) const { return function_.types[value]; }
  /// How many regions enclose the value's definition.
  int depth(ValueId value) const { return depths_[value]; }
  std::optional<std::int64_t> known_integer(ValueId value) const;

  ValueId constant(Scalar value);
  ValueId integer(std::int64_t value) { return constant(Scalar::from_int(DType::Int64, value)); }
  ValueId parameter(Parameter::Kind kind, int position);
  ValueId distance(int from_buffer, int to_buffer);
  ValueId iota(Type type);
  ValueId expand(ValueId value, int rows, int lanes);
  ValueId apply(ScalarOp op, Values operands);
  ValueId convert(ScalarOp op, ValueId value, DType to);
  Values call(const structured::Formula& formula, const Values& arguments);

  /// A Load or Gather, or without a result a Store or Prefetch. It stays where it is built.
  ValueId read(Op op, Type result, Values operands);
  Values read_transposed(int buffer, Type each, int steps, Values operands);
  void write(Op op, Values operands);

  /// Leaves all rows of `state` or one, and one lane or one vector's.
  Values fold(const structured::Formula& combine, const Values& state, int rows, int lanes);
  Values fold_warp(const structured::Formula& combine, const Values& state, ValueId spacing,
                   ValueId reach);

  /// A loop of a few trips known in advance is spelled out.
  Values loop(ValueId begin, ValueId end, std::int64_t step, Values initial,
              const std::function<Values(ValueId index, const Values& values)>& body);
  /// This one never is.
  Values rolled_loop(ValueId begin, ValueId end, std::int64_t step, Values initial,
                     const std::function<Values(ValueId index, const Values& values)>& body);
  void branch(ValueId condition, const std::function<void()>& then,
              const std::function<void()>& otherwise);

 private:
  /// What tells instructions without effects apart.
  struct Key {
    std::size_t op = 0;
    std::uint64_t detail = 0;
    Type type;
    std::array<ValueId, 3> operands{};

    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  struct Scope {
    Region region;
    std::unordered_map<Key, ValueId, KeyHash> shared;
    bool is_arm = false;
  };

  ValueId define(Type type, int depth);
  ValueId add_pure(Op op, std::uint64_t detail, Type type, Values operands);
  ValueId add_elementwise(ScalarOp op, DType result, Values operands);
  std::optional<ValueId> simplify_integers(ScalarOp op, const Values& operands) const;
  Region build_region(const std::vector<Type>& parameters,
                      const std::function<Values(const Values&)>& body);
  std::vector<Region> combining(const structured::Formula& combine, const Values& state);
  Values add_with_regions(Op op, Values operands, const std::vector<Type>& results,
                          std::vector<Region> regions);

  Function function_;
  std::vector<int> depths_;
  std::vector<std::optional<Scalar>> constants_;  ///< by value
  std::vector<Scope> scopes_;
};

}  // namespace tilefold::tile
