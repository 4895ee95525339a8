#include "formats/linalg/generic.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilefold::linalg {
namespace {

bool is_stride(const Term& term) {
  const Factor& factor = term.factors.front();
  return term.factors.size() == 1 && term.coefficient > 0 && factor.op == Factor::Op::Symbol &&
         factor.symbol.kind == Symbol::Kind::Axis;
}

/// The terms of `index` that move along an axis.
Size strides(const Size& index) {
  std::vector<Term> terms;
  std::ranges::copy_if(index.terms(), std::back_inserter(terms), is_stride);
  return {0, std::move(terms)};
}

int axis_of(const Term& stride) { return stride.factors.front().symbol.id; }

/// The same element of a slice, in which no index has an offset and an index that follows one axis
/// covers the slice. Linalg takes the axis's extent from there.
Element sliced(Block& block, const Element& element, const std::vector<Axis>& axes) {
  std::vector<Range> ranges;
  std::vector<Size> indices;
  for (int k = 0; k < length(element.indices); ++k) {
    const Size moving = strides(element.indices[k]);
    const Size start = element.indices[k] - moving;
    if (moving.terms().size() == 1) {
      const Term& stride = moving.terms().front();
      ranges.push_back({start, axes[axis_of(stride)].extent, stride.coefficient});
      indices.emplace_back(Symbol::axis(axis_of(stride)));
    } else {
      ranges.push_back({start, moving == 0 ? 1 : element.tensor.shape[k] - start});
      indices.push_back(moving);
    }
  }
  return {extract_slice(block, element.tensor, ranges), std::move(indices)};
}

/// Loads leave out axes of size 1. Where such an axis lies next to the one that a neighbouring
/// index follows, this puts it back, so that maps come out as the usual permutations.
void restore_unit_axes(std::vector<Size>& indices, const std::vector<Axis>& axes) {
  const auto restore = [&](int k, const Size& neighbour, int direction) {
    const std::optional<Symbol> beside = neighbour.symbol();
    if (indices[k] != 0 || !beside) return;
    const int axis = beside->id + direction;
    if (axis < 0 || axis >= length(axes) || axes[axis].extent != 1) return;
    if (!contains(indices, Size(Symbol::axis(axis)))) indices[k] = Symbol::axis(axis);
  };
  for (int k = length(indices) - 2; k >= 0; --k) restore(k, indices[k + 1], -1);
  for (int k = 0; k < length(indices); ++k) {
    restore(k, k == 0 ? Symbol::axis(-1) : indices[k - 1], 1);
  }
}

std::string print_index(const Size& index) {
  if (index == 0) return "0";
  const auto terms = mapped(index.terms(), [](const Term& stride) {
    if (stride.coefficient == 1) return fmt::format("d{}", axis_of(stride));
    return fmt::format("d{} * {}", axis_of(stride), stride.coefficient);
  });
  return fmt::to_string(fmt::join(terms, " + "));
}

std::string print_extract(Block& block, const Element& element) {
  return fmt::format("tensor.extract {}[{}] : {}", element.tensor.name,
                     listed(element.indices, [&](const Size& index) { return block.index(index); }),
                     type_of(element.tensor));
}

}  // namespace

bool is_strided(const Element& element) {
  return std::ranges::none_of(element.indices,
                              [](const Size& index) { return varies(index - strides(index)); });
}

std::vector<Axis> parallel_axes(const Shape& shape) {
  return mapped(shape, [](const Size& extent) { return Axis{extent}; });
}

Element at_each_point(const TensorValue& tensor) {
  int axis = 0;
  return {tensor, mapped(tensor.shape, [&](const Size&) { return Size(Symbol::axis(axis++)); })};
}

Generic::Generic(Block& outer, std::vector<Axis> axes, std::function<Value(int)> nodes)
    : outer_(outer),
      body_(&outer,
            [nodes = std::move(nodes)](Block& body, Symbol symbol) {
              if (symbol.kind == Symbol::Kind::Axis) {
                return body.define("linalg.index {} : index", symbol.id);
              }
              const Value value = nodes(symbol.id);
              return body.define("arith.index_cast {} : {} to index", value.name,
                                 element_type(value.type));
            }),
      axes_(std::move(axes)) {}

Shape Generic::extents(bool reduced) const {
  Shape shape;
  for (const Axis& axis : axes_) {
    if (axis.reduced == reduced) shape.push_back(axis.extent);
  }
  return shape;
}

Value Generic::add_operand(std::vector<Operand>& operands, Element element,
                           std::string_view prefix) {
  const Value argument{body_.fresh_name(prefix), element.tensor.type};
  operands.push_back({std::move(element), argument});
  return argument;
}

Value Generic::read(const Element& element) {
  if (!is_strided(element)) {
    return {body_.define("{}", print_extract(body_, element)), element.tensor.type};
  }
  Element operand = sliced(outer_, element, axes_);
  restore_unit_axes(operand.indices, axes_);
  return add_operand(inputs_, std::move(operand), "in");
}

Value Generic::read_if(const Value& condition, const Element& element) {
  const DType type = element.tensor.type;
  const auto yielding = [&](Block& branch, const std::string& name) {
    branch.add(fmt::format("scf.yield {} : {}", name, element_type(type)));
    return branch.region();
  };
  Block inside(&body_), outside(&body_);
  const std::string read = inside.define("{}", print_extract(body_, element));
  const std::string op =
      fmt::format("scf.if {} -> {} {} else {}", condition.name, element_type(type),
                  yielding(inside, read), yielding(outside, body_.constant(type, 0).name));
  return {body_.add(op, 1).front(), type};
}

Value Generic::add_output(const TensorValue& initial) {
  std::vector<Size> indices;
  for (int k = 0; k < length(axes_); ++k) {
    if (!axes_[k].reduced) indices.emplace_back(Symbol::axis(k));
  }
  return add_operand(outputs_, {initial, std::move(indices)}, "out");
}

/// An axis that no index follows alone, as a window's, gets its extent from an operand that is
/// there only for its shape.
void Generic::cover_axes(DType type) {
  Shape shape;
  std::vector<Size> indices;
  for (int k = 0; k < length(axes_); ++k) {
    const Size axis = Symbol::axis(k);
    const auto follows = [&](const Operand& input) { return contains(input.indices, axis); };
    if (!axes_[k].reduced || std::ranges::any_of(inputs_, follows)) continue;
    shape.push_back(axes_[k].extent);
    indices.push_back(axis);
  }
  if (!indices.empty()) add_operand(inputs_, {empty(outer_, type, shape), indices}, "unused");
}

std::string Generic::print_map(const Operand& operand) const {
  int next = 0;
  const std::string loops = listed(axes_, [&](const Axis&) { return fmt::format("d{}", next++); });
  return fmt::format("affine_map<({}) -> ({})>", loops, listed(operand.indices, print_index));
}

std::string Generic::print() const {
  std::vector<std::string> maps, arguments;
  for (const auto* operands : {&inputs_, &outputs_}) {
    for (const Operand& operand : *operands) {
      maps.push_back(print_map(operand));
      arguments.push_back(operand.argument.name + ": " + element_type(operand.argument.type));
    }
  }
  const auto tensors = [](const std::vector<Operand>& operands) {
    return mapped(operands, [](const Operand& operand) { return operand.tensor; });
  };
  const std::string iterators = listed(axes_, [](const Axis& axis) {
    return string_literal(axis.reduced ? "reduction" : "parallel");
  });
  const std::string results = listed(tensors(outputs_), type_of);
  const std::string next_line = outer_.line_break();
  return fmt::format(
      "linalg.generic {{{0}indexing_maps = [{1}],{0}iterator_types = [{2}]}}{0}{3}outs({4}) {5} -> "
      "{6}",
      next_line, fmt::join(maps, "," + next_line + std::string(17, ' ')), iterators,
      inputs_.empty() ? "" : fmt::format("ins({}) ", names_and_types(tensors(inputs_))),
      names_and_types(tensors(outputs_)), body_.region(arguments),
      outputs_.size() == 1 ? results : "(" + results + ")");
}

std::vector<TensorValue> Generic::finish(const std::vector<Value>& yielded) {
  auto results = mapped(outputs_, [](const Operand& output) { return output.tensor; });
  // MLIR's verifier would look for the last point of an empty nest.
  if (std::ranges::any_of(axes_, [](const Axis& axis) { return axis.extent == 0; })) return results;
  cover_axes(yielded.back().type);
  body_.add(fmt::format(
      "linalg.yield {} : {}", listed(yielded, [](const Value& value) { return value.name; }),
      listed(yielded, [](const Value& value) { return element_type(value.type); })));
  const std::vector<std::string> names = outer_.add(print(), length(results));
  for (int i = 0; i < length(results); ++i) results[i].name = names[i];
  return results;
}

TensorValue Generic::finish_map(const Value& value) {
  const Shape shape = result_shape();
  if (value.constant) return filled(outer_, value, shape);
  for (const Operand& input : inputs_) {
    const bool is_copy = input.argument.name == value.name && input.tensor.shape == shape &&
                         input.indices == at_each_point(input.tensor).indices;
    if (is_copy) return {input.tensor.name, value.type, shape};
  }
  add_output(empty(outer_, value.type, shape));
  return finish({value}).front();
}

}  // namespace tilefold::linalg
