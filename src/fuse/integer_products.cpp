#include "fuse/integer_products.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "fuse/operands.h"
#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Program;
using structured::Reducer;

/// A nest whose sweep is one int32 sum of products, and nothing else.
struct IntegerProduct {
  NodeId result = 0;
  std::array<NodeId, 2> factors{};
};

std::optional<IntegerProduct> as_integer_product(const Nest& nest) {
  const std::vector<NodeId> parts = nodes_of<structured::Part>(nest);
  const auto in_sweep = [&](const structured::Store& it) { return happens_in_sweep(nest, it); };
  if (parts.size() != 1 || nest.body[parts[0]].type != DType::Int32 || !is_contraction(nest) ||
      is_tiled(nest) || std::ranges::any_of(nest.stores, in_sweep))
    return std::nullopt;
  const structured::Node& sum = nest.body[nest.body[parts[0]].operands.front()];
  const auto factors = operands_of(nest.body, sum.operands.front(), ScalarOp::Mul);
  if (std::get<Reducer>(sum.op).kind != Reducer::Kind::Sum || factors.empty()) return std::nullopt;
  return IntegerProduct{parts[0], {factors[0], factors[1]}};
}

Expr sum_of(Expr element) { return element.body().reduce({Reducer::Kind::Sum}, {&element, 1})[0]; }

/// The buffer of narrow integers that the nest does nothing but widen, if there is one.
std::optional<BufferId> widened_buffer(const Nest& nest) {
  if (nest.body.size() != 2 || nest.stores.size() != 1 || nest.stores[0].value != 1 ||
      operands_of(nest.body, 1, ScalarOp::Cast).empty())
    return std::nullopt;
  const auto* load = std::get_if<Load>(&nest.body[0].op);
  const Access& result = nest.stores[0].access;
  if (!load || !load->predicate.empty() || load->access.dims != result.dims ||
      !is_plain(result, nest) ||
      !contains(std::array{DType::Int8, DType::UInt8, DType::Int16}, nest.body[0].type))
    return std::nullopt;
  return load->access.buffer;
}

class Narrower {
 public:
  Narrower(Program& program, DotProducts dots) : program_(program), dots_(dots) {}

  void run() {
    for (structured::Step& step : std::exchange(program_.steps, {})) {
      if (auto* nest = std::get_if<Nest>(&step)) {
        if (const std::optional<BufferId> source = widened_buffer(*nest))
          sources_[nest->stores[0].access.buffer] = *source;
        if (const auto product = as_integer_product(*nest)) narrow(*nest, *product);
      }
      program_.steps.push_back(std::move(step));
    }
  }

 private:
  DType type(const Access& access) const { return program_.buffers[access.buffer].type; }

  /// The same elements as `to`: widened, or moved by 128 into the range of the other byte.
  Access converted(Access access, DType to, const Nest& user) {
    if (type(access) == to) return access;
    return for_whole_operand(std::move(access), user, program_, [&](Nest& whole, Expr element) {
      const Expr value = cast(element, to);
      if (size_of(to) > 1) return value;
      return apply(ScalarOp::Xor, value, whole.body.constant(Scalar::from_int(to, 128)));
    });
  }

  /// The sums of one operand over the product's sweep, and how the product reads them.
  Access sums(const Access& operand, const Nest& product) {
    Nest nest{.origins = product.origins};
    Access read, written;
    std::vector<Size> values(product.axes.size());
    for (const int axis : members(axes_of(operand) | reduced_axes(product))) {
      const Axis& loop = product.axes[axis];
      values[axis] = Symbol::axis(append(nest.axes, loop));
      if (loop.reduced) continue;
      read.dims.push_back({loop.extent, Symbol::axis(axis)});
      written.dims.push_back({loop.extent, values[axis]});
    }
    read.buffer = written.buffer =
        append(program_.buffers, {.type = DType::Int32, .count = element_count(read)});
    const Expr element = nest.body.load(Copier(product, nest, values).copy(operand), type(operand));
    nest.stores.push_back({written, sum_of(cast(element, DType::Int32)).id()});
    program_.steps.emplace_back(std::move(nest));
    return read;
  }

  void narrow(Nest& nest, const IntegerProduct& product) {
    std::vector<Access> operands;
    for (const NodeId factor : product.factors) {
      const auto* load = std::get_if<Load>(&nest.body[factor].op);
      if (!load || !load->predicate.empty() || !nest.body[factor].operands.empty() ||
          !sources_.contains(load->access.buffer))
        return;
      operands.push_back({sources_.at(load->access.buffer), load->access.dims});
    }
    const DType first = type(operands[0]), second = type(operands[1]);
    const bool takes_bytes = dots_ == DotProducts::Bytes && size_of(first) + size_of(second) == 2;
    const DType opposite = first == DType::Int8 ? DType::UInt8 : DType::Int8;

    Nest result{.axes = nest.axes};
    const auto factor = [&](int k, DType as) {
      return cast(result.body.load(converted(operands[k], as, nest), as), DType::Int32);
    };
    const Expr left = factor(0, takes_bytes ? first : DType::Int16);
    Expr sum = sum_of(left * factor(1, takes_bytes ? opposite : DType::Int16));
    if (takes_bytes && second != opposite) {
      const Expr moved = result.body.load(sums(operands[0], nest), DType::Int32);
      sum = sum + moved * like(sum, second == DType::Int8 ? -128 : 128);
    }
    Copier copier(nest, result, same_axes(length(nest.axes)));
    copier.intercept = [&](NodeId id) {
      return id == product.result ? std::optional(sum) : std::nullopt;
    };
    copier.copy_effects();
    nest = std::move(result);
  }

  Program& program_;
  DotProducts dots_;
  std::map<BufferId, BufferId> sources_;  ///< by the buffer that has their elements widened
};

/// The op that takes words of these two types.
std::optional<ScalarOp> dot_product(DType a, DType b, DotProducts dots) {
  if (a == DType::Int16 && b == DType::Int16) return ScalarOp::DotPairs;
  if (a == DType::UInt8 && b == DType::Int8 && dots == DotProducts::Bytes)
    return ScalarOp::DotBytes;
  return std::nullopt;
}

Nest in_words(const Nest& nest, const IntegerProduct& product, DotProducts dots) {
  std::vector<NodeId> narrow;
  for (const NodeId factor : product.factors) {
    const auto source = operands_of(nest.body, factor, ScalarOp::Cast);
    if (source.empty()) return nest;
    narrow.push_back(source.front());
  }
  if (nest.body[narrow[0]].type == DType::Int8) std::swap(narrow[0], narrow[1]);
  const DType type = nest.body[narrow[0]].type;
  const std::optional<ScalarOp> op = dot_product(type, nest.body[narrow[1]].type, dots);
  const int count = size_of(DType::Int32) / size_of(type);
  const int axis = members(reduced_axes(nest)).back();
  const Size& extent = nest.axes[axis].extent;
  const bool has_rest = !exact_quotient(extent, count);
  if (!op || is_at_most(extent, count - 1) || (has_rest && reduced_axes(nest).count() > 1))
    return nest;

  Nest result{.axes = nest.axes};
  const Size words = result.axes[axis].extent = floor_div(extent, count);
  const auto at = [&](const Size& place, NodeId node, const structured::Predicate& guard = {}) {
    std::vector<Size> values = same_axes(length(nest.axes));
    values[axis] = place;
    return Copier(nest, result, std::move(values), guard).copy(node);
  };
  // Where the elements are neighbours in memory, LLVM makes one load of this.
  const auto word = [&](NodeId node) {
    const auto bits = [&](int k) {
      const Expr element = at(Symbol::axis(axis) * Size(count) + k, node);
      return cast(cast(element, count == 2 ? DType::UInt16 : DType::UInt8), DType::Int32);
    };
    Expr all = bits(0);
    for (int k = 1; k < count; ++k)
      all = all | apply(ScalarOp::ShiftLeft, bits(k), like(all, 32.0 / count * k));
    return all;
  };
  const Expr zero = result.body.constant(DType::Int32, 0);
  Expr sum = sum_of(result.body.apply(*op, {word(narrow[0]), word(narrow[1]), zero}));
  for (int k = 0; has_rest && k + 1 < count; ++k) {
    const Size place = words * count + k;
    const structured::Predicate exists{extent - 1 - place};
    const Expr term = at(place, product.factors[0], exists) * at(place, product.factors[1], exists);
    sum = sum + select(result.body.holds(exists), term, zero);
  }
  Copier copier(nest, result, same_axes(length(nest.axes)));
  copier.intercept = [&](NodeId id) {
    return id == product.result ? std::optional(sum) : std::nullopt;
  };
  copier.copy_effects();
  return pruned(std::move(result));
}

}  // namespace

void narrow_integer_products(Program& program, DotProducts dots) {
  if (dots != DotProducts::None) Narrower(program, dots).run();
}

void take_words(Kernel& kernel, DotProducts dots) {
  for (Stage& stage : kernel.stages) {
    if (dots == DotProducts::None || !stage.limits.empty()) continue;
    if (const auto product = as_integer_product(stage.nest))
      stage.nest = in_words(stage.nest, *product, dots);
  }
}

}  // namespace tilefold::fuse
