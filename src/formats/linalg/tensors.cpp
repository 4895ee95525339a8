#include "formats/linalg/tensors.h"

#include <algorithm>
#include <optional>

#include "shape/exact.h"

namespace tilefold::linalg {
namespace {

bool is_dynamic(const Size& size) { return !size.constant(); }

std::string bracketed(Block& block, const Shape& sizes) {
  return fmt::format("[{}]",
                     listed(sizes, [&](const Size& size) { return block.number_or_index(size); }));
}

Shape starts(const std::vector<Range>& ranges) {
  return mapped(ranges, [](const Range& range) { return range.start; });
}

std::string print_ranges(Block& block, const std::vector<Range>& ranges) {
  const std::string offsets = bracketed(block, starts(ranges));
  const std::string sizes = bracketed(block, counts(ranges));
  const Shape steps = mapped(ranges, [](const Range& range) { return Size(range.step); });
  return fmt::format("{} {} {}", offsets, sizes, bracketed(block, steps));
}

/// A reshape as the collapse of runs of axes into single ones, and their expansion into other runs.
struct Regrouping {
  Shape collapsed;
  std::vector<int> from_ends, to_ends;  ///< where each run ends
};

/// Whether the axes of `from` and `to` hold equally many elements, as MLIR's verifier can accept.
/// MLIR 22 cannot lower an expansion into several dynamic sizes.
bool can_regroup(std::span<const Size> from, std::span<const Size> to) {
  return cancelled(product(from)) == cancelled(product(to)) &&
         (std::ranges::any_of(from, is_dynamic) ? 1 : 0) == std::ranges::count_if(to, is_dynamic);
}

/// Adds the shortest runs that match and that end neither shape, or both.
bool add_runs(Regrouping& runs, std::span<const Size> from, std::span<const Size> to) {
  const int from_start = runs.from_ends.empty() ? 0 : runs.from_ends.back();
  const int to_start = runs.to_ends.empty() ? 0 : runs.to_ends.back();
  for (int i = from_start + 1; i <= length(from); ++i) {
    for (int j = to_start + 1; j <= length(to); ++j) {
      const auto run = from.subspan(from_start, i - from_start);
      if ((i == length(from)) != (j == length(to))) continue;
      if (!can_regroup(run, to.subspan(to_start, j - to_start))) continue;
      runs.collapsed.push_back(product(run));
      runs.from_ends.push_back(i);
      runs.to_ends.push_back(j);
      return true;
    }
  }
  return false;
}

std::optional<Regrouping> regroup(const Shape& from, const Shape& to) {
  Regrouping runs;
  if (from.empty() || to.empty()) return can_regroup(from, to) ? std::optional(runs) : std::nullopt;
  do {
    if (!add_runs(runs, from, to)) return std::nullopt;
  } while (runs.from_ends.back() < length(from));
  return runs;
}

/// As in `[[0, 1], [2]]`.
std::string print_runs(const std::vector<int>& ends) {
  int axis = 0;
  return fmt::format("[{}]", listed(ends, [&](int end) {
                       std::vector<std::string> run;
                       while (axis < end) run.push_back(std::to_string(axis++));
                       return fmt::format("[{}]", listed(run));
                     }));
}

TensorValue reshape_by_sizes(Block& block, const TensorValue& tensor, const Shape& shape) {
  const std::string sizes_type = fmt::format("tensor<{}xindex>", shape.size());
  const std::string sizes =
      block.define("tensor.from_elements {} : {}",
                   listed(shape, [&](const Size& size) { return block.index(size); }), sizes_type);
  return {block.define("tensor.reshape {}({}) : ({}, {}) -> {}", tensor.name, sizes,
                       type_of(tensor), sizes_type, tensor_type(tensor.type, shape)),
          tensor.type, shape};
}

}  // namespace

std::string type_of(const TensorValue& tensor) { return tensor_type(tensor.type, tensor.shape); }

std::string names_and_types(const std::vector<TensorValue>& tensors) {
  if (tensors.empty()) return "";
  return fmt::format("{} : {}", listed(tensors, [](const auto& tensor) { return tensor.name; }),
                     listed(tensors, type_of));
}

std::vector<Range> whole_ranges(const Shape& shape) {
  return mapped(shape, [](const Size& size) { return Range{0, size}; });
}

Shape counts(const std::vector<Range>& ranges) {
  return mapped(ranges, [](const Range& range) { return range.count; });
}

TensorValue empty(Block& block, DType type, const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Size& size : shape) {
    if (is_dynamic(size)) sizes.push_back(block.index(size));
  }
  return {block.define("tensor.empty({}) : {}", listed(sizes), tensor_type(type, shape)), type,
          shape};
}

TensorValue filled(Block& block, const Value& value, const Shape& shape) {
  TensorValue tensor = empty(block, value.type, shape);
  tensor.name = block.define("linalg.fill ins({} : {}) outs({}) -> {}", value.name,
                             element_type(value.type), names_and_types({tensor}), type_of(tensor));
  return tensor;
}

Value only_element(Block& block, const TensorValue& tensor) {
  const std::string zeros = listed(tensor.shape, [&](const Size&) { return block.index(0); });
  return {block.define("tensor.extract {}[{}] : {}", tensor.name, zeros, type_of(tensor)),
          tensor.type};
}

TensorValue cast(Block& block, const TensorValue& tensor, const Shape& shape) {
  TensorValue result{tensor.name, tensor.type, shape};
  if (type_of(result) != type_of(tensor)) {
    result.name = block.define("tensor.cast {} to {}", names_and_types({tensor}), type_of(result));
  }
  return result;
}

TensorValue reshape(Block& block, const TensorValue& tensor, const Shape& shape) {
  if (tensor.shape == shape) return tensor;
  if (contains(tensor.shape, 0) || contains(shape, 0)) return empty(block, tensor.type, shape);
  const std::optional<Regrouping> runs = regroup(tensor.shape, shape);
  if (!runs) return reshape_by_sizes(block, tensor, shape);

  std::string name = tensor.name;
  const std::string middle = tensor_type(tensor.type, runs->collapsed);
  if (runs->collapsed.size() < tensor.shape.size()) {
    name = block.define("tensor.collapse_shape {} {} : {} into {}", name,
                        print_runs(runs->from_ends), type_of(tensor), middle);
  }
  if (runs->collapsed.size() < shape.size()) {
    name = block.define("tensor.expand_shape {} {} output_shape {} : {} into {}", name,
                        print_runs(runs->to_ends), bracketed(block, shape), middle,
                        tensor_type(tensor.type, shape));
  }
  return {name, tensor.type, shape};
}

TensorValue extract_slice(Block& block, const TensorValue& whole,
                          const std::vector<Range>& ranges) {
  if (ranges == whole_ranges(whole.shape)) return whole;
  const Shape shape = counts(ranges);
  return {block.define("tensor.extract_slice {}{} : {} to {}", whole.name,
                       print_ranges(block, ranges), type_of(whole), tensor_type(whole.type, shape)),
          whole.type, shape};
}

TensorValue insert_slice(Block& block, const TensorValue& part, const TensorValue& whole,
                         const std::vector<Range>& ranges) {
  return {block.define("tensor.insert_slice {} into {}{} : {} into {}", part.name, whole.name,
                       print_ranges(block, ranges), type_of(part), type_of(whole)),
          whole.type, whole.shape};
}

TensorValue pad(Block& block, const TensorValue& tensor, const std::vector<Range>& ranges,
                const Shape& shape, const Value& fill) {
  Shape after = shape;
  for (int k = 0; k < length(shape); ++k) after[k] = shape[k] - ranges[k].start - ranges[k].count;
  const std::string low = bracketed(block, starts(ranges));
  const std::string high = bracketed(block, after);
  Block body(&block);
  body.add(fmt::format("tensor.yield {} : {}", fill.name, element_type(fill.type)));
  const auto positions =
      mapped(shape, [&](const Size&) { return body.fresh_name("i") + ": index"; });
  const std::string op =
      fmt::format("tensor.pad {} low{} high{} {} : {} to {}", tensor.name, low, high,
                  body.region(positions), type_of(tensor), tensor_type(tensor.type, shape));
  return {block.add(op, 1).front(), tensor.type, shape};
}

TensorValue concat(Block& block, const std::vector<TensorValue>& pieces, int axis,
                   const Shape& shape) {
  const DType type = pieces.front().type;
  return {block.define("tensor.concat dim({}) {} : ({}) -> {}", axis,
                       listed(pieces, [](const TensorValue& piece) { return piece.name; }),
                       listed(pieces, type_of), tensor_type(type, shape)),
          type, shape};
}

}  // namespace tilefold::linalg
