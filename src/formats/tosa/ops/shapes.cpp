// Arithmetic on `!tosa.shape`, which is an int64 vector whose entries stay size expressions.

#include "graph/composites/shapes.h"

#include <bit>

#include "formats/tosa/ops/table.h"
#include "support/containers.h"

namespace tilefold::tosa {
namespace {

using graph::Graph;

Value shape_value(Graph& graph, const Shape& entries) {
  return from_sizes(graph, DType::Int64, {length(entries)}, entries);
}

Value import_dim(Call& call) {
  const Value x = call.operand(0);
  return shape_value(call.graph(), {x.size(call.axis(x.rank()))});
}

Value import_concat_shape(Call& call) {
  Shape all;
  for (const Value part : call.operands()) all = graph::joined(std::move(all), size_contents(part));
  return shape_value(call.graph(), all);
}

Value import_slice_shape(Call& call) {
  const Shape all = size_contents(call.operand(0));
  const auto bound = [&](std::string_view name, int position) {
    const std::optional<Value> given = call.optional_operand(position);
    return given ? integer_contents(as_scalar(*given, name))[0] : call.required<std::int64_t>(name);
  };
  const std::int64_t start = bound("start", 1), count = bound("size", 2);
  if (start < 0 || count < 0 || count > length(all) - start) {
    call.graph().fail("a shape of {} entries has no {} from {} on", all.size(), count, start);
  }
  return shape_value(call.graph(), {all.begin() + start, all.begin() + start + count});
}

template <typename Function>
Shape pairwise(Call& call, Function&& function) {
  const Shape a = size_contents(call.operand(0)), b = size_contents(call.operand(1));
  if (a.size() != b.size()) {
    call.graph().fail("the shapes must have one rank, but have {} and {}", a.size(), b.size());
  }
  return mapped(graph::axis_range(0, length(a)), [&](int k) { return function(a[k], b[k]); });
}

template <Size (*kFunction)(const Size&, const Size&)>
Value binary(Call& call) {
  return shape_value(call.graph(), pairwise(call, kFunction));
}

template <Size (*kFunction)(const Size&, const Size&)>
Value division(Call& call) {
  return shape_value(call.graph(), pairwise(call, [&](const Size& a, const Size& b) {
                       require_at_most(call.graph(), 0, a, "the dividend may not be negative");
                       require_at_most(call.graph(), 1, b, "the divisor must be positive");
                       return kFunction(a, b);
                     }));
}

std::vector<Value> import_assert_equal(Call& call) {
  const bool may_broadcast = call.flag("allow_broadcast", false);
  const std::string rule = call.graph().rule(may_broadcast ? "sizes that line up must be equal or 1"
                                                           : "the shapes must be equal");
  pairwise(call, [&](const Size& a, const Size& b) {
    call.graph().facts().require(may_broadcast ? Relation::Broadcastable : Relation::Equal, a, b,
                                 rule);
    return a;
  });
  return {};
}

/// Size expressions have no powers or logarithms, so these fix the sizes that they take.
Value fixed_unary(Call& call, std::int64_t least, std::int64_t most,
                  std::int64_t (*function)(std::uint64_t)) {
  return shape_value(call.graph(), mapped(integer_contents(call.operand(0)), [&](std::int64_t n) {
                       if (n < least || n > most) {
                         call.graph().fail("an entry must be {} to {}, but is {}", least, most, n);
                       }
                       return Size(function(n));
                     }));
}

Value import_exp2(Call& call) {
  return fixed_unary(call, 0, 62, [](std::uint64_t n) { return std::int64_t{1} << n; });
}

Value import_log2_ceil(Call& call) {
  return fixed_unary(call, 1, INT64_MAX,
                     [](std::uint64_t n) -> std::int64_t { return std::bit_width(n - 1); });
}

Value import_log2_floor(Call& call) {
  return fixed_unary(call, 1, INT64_MAX,
                     [](std::uint64_t n) -> std::int64_t { return std::bit_width(n) - 1; });
}

}  // namespace

Family shape_ops() {
  return {"Shapes",
          {
              {"tosa.add_shape", binary<(tilefold::operator+)>},
              {"tosa.assert_equal_shape", import_assert_equal},
              {"tosa.concat_shape", import_concat_shape},
              {"tosa.dim", import_dim},
              {"tosa.div_ceil_shape", division<ceil_div>},
              {"tosa.div_floor_shape", division<floor_div>},
              {"tosa.exp2_shape", import_exp2},
              {"tosa.log2_ceil_shape", import_log2_ceil},
              {"tosa.log2_floor_shape", import_log2_floor},
              {"tosa.max_shape", binary<max>},
              {"tosa.min_shape", binary<min>},
              {"tosa.mod_shape", division<floor_mod>},
              {"tosa.mul_shape", binary<(tilefold::operator*)>},
              {"tosa.slice_shape", import_slice_shape},
              {"tosa.sub_shape", binary<(tilefold::operator-)>},
          }};
}

}  // namespace tilefold::tosa
