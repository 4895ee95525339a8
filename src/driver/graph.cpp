// The C++ way of building a graph: typed functions that each record one op.

#include "tilefold/graph.h"

#include <filesystem>

#include "driver/recorded.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/float_modes.h"
#include "support/memory.h"
#include "support/overloaded.h"

namespace tilefold {

using traced::Attributes;
using Operands = std::vector<Operand>;

struct GraphAccess {
  using Shared = std::shared_ptr<traced::Recording>;

  static const Shared& recording(const Graph& graph) { return graph.recording_; }
  static Array array(const Shared& recording, traced::Id id) { return {recording, id}; }

  static traced::Id id_in(const Shared& recording, const Array& array, std::string_view origin) {
    if (array.recording_ != recording) fail("{}: an array belongs to another graph", origin);
    return array.id_;
  }

  static std::string origin(std::source_location where, std::string_view name) {
    return fmt::format("{}:{} ({})", std::filesystem::path(where.file_name()).filename().string(),
                       where.line(), name);
  }

  static const Array& first_array(std::span<const Operand> operands, std::string_view origin) {
    for (const Operand& operand : operands) {
      if (const auto* array = std::get_if<Array>(&operand.value_)) return *array;
    }
    fail("{}: expected an array, but got only numbers", origin);
  }

  static Tensor scalar(double number, DType type, std::string_view origin) {
    const Scalar value = Scalar::from_double(type, number);
    if (!is_float(type) && value.as_double() != number) {
      fail("{}: {} is no value of {}", origin, number, name(type));
    }
    Tensor tensor(type, {});
    value.write(tensor.data(), 0);
    return tensor;
  }

  /// Numbers take the type of the first array from `typed_from` on; without that they are sizes.
  static std::vector<Array> record(std::string_view name, std::string_view op,
                                   const Operands& operands, Attributes attributes,
                                   std::optional<int> typed_from = {}) {
    if (operands.empty()) fail("{} needs an operand", name);
    const DefaultFloatModes modes;
    const std::string place = origin(operands.front().where_, name);
    const Shared& recording = first_array(operands, place).recording_;
    const DType type = typed_from
                           ? first_array(std::span(operands).subspan(*typed_from), place).type()
                           : DType::Int64;
    const auto ids = mapped(operands, [&](const Operand& operand) {
      return match(
          operand.value_, [&](const Array& array) { return id_in(recording, array, place); },
          [&](double number) {
            return recording->add("constant", {}, {{"tensor", scalar(number, type, place)}}, place)
                .front();
          });
    });
    return mapped(recording->add(op, ids, std::move(attributes), place),
                  [&](traced::Id id) { return array(recording, id); });
  }
};

namespace {

Array record(std::string_view op, const Operands& operands, Attributes attributes = {}) {
  return GraphAccess::record(op, op, operands, std::move(attributes)).front();
}

Array elementwise(const std::string& op, const Operands& operands, int typed_from = 0) {
  return GraphAccess::record(op, "elementwise", operands, {{"op", op}}, typed_from).front();
}

Array reduce(const std::string& kind, const Operand& x, const Axes& axes, bool keepdims) {
  const Attributes attributes{{"kind", kind}, {"axes", axes}, {"keepdims", keepdims}};
  return GraphAccess::record(kind, "reduce", {x}, attributes).front();
}

Array arg_reduce(const std::string& kind, const Operand& x, const Axes& axes, bool keepdims,
                 DType index_type) {
  const Attributes attributes{
      {"kind", kind}, {"axes", axes}, {"keepdims", keepdims}, {"dtype", index_type}};
  return GraphAccess::record("arg" + kind, "arg_reduce", {x}, attributes).front();
}

}  // namespace

DType Array::type() const { return recording_->value(id_).type(); }
int Array::rank() const { return recording_->value(id_).rank(); }

Graph::Graph() : recording_(std::make_shared<traced::Recording>()) {}

Array Graph::input(std::string name, DType type, const std::vector<Dimension>& shape) {
  const auto declared = mapped(shape, [](const Dimension& size) {
    return match(
        size, [](std::int64_t fixed) { return formats::Dimension{fixed}; },
        [](const std::string& named) { return formats::Dimension{.name = named}; });
  });
  return GraphAccess::array(recording_, recording_->add_input(std::move(name), type, declared));
}

Array Graph::constant(const Tensor& tensor) {
  if (tensor.data() == nullptr && !contains(tensor.shape(), 0)) fail("a constant has no elements");
  const traced::Ids ids = recording_->add("constant", {}, {{"tensor", clone(tensor)}}, "constant");
  return GraphAccess::array(recording_, ids.front());
}

void Graph::output(std::string name, const Array& array) {
  const traced::Id id = GraphAccess::id_in(recording_, array, fmt::format("output {:?}", name));
  recording_->add_output(std::move(name), id);
}

Tiles::Tiles(const Graph& graph, const std::vector<std::int64_t>& sizes, bool is_for_products,
             std::source_location where)
    : recording_(GraphAccess::recording(graph)) {
  recording_->add("begin_tiles", {}, {{"sizes", sizes}, {"for_products", is_for_products}},
                  GraphAccess::origin(where, "tiles"));
}

Tiles::Tiles(const Graph& graph, const std::vector<std::int64_t>& sizes, std::source_location where)
    : Tiles(graph, sizes, false, where) {}

Tiles Tiles::for_products(const Graph& graph, std::int64_t rows, std::int64_t columns,
                          std::int64_t depth, std::source_location where) {
  return {graph, {rows, columns, depth}, true, where};
}

Tiles::~Tiles() { recording_->add("end_tiles", {}, {}, ""); }

Model compile(const Graph& graph, const Options& options) {
  return compile(*GraphAccess::recording(graph), options);
}

Array operator+(const Operand& a, const Operand& b) { return elementwise("add", {a, b}); }
Array operator-(const Operand& a, const Operand& b) { return elementwise("sub", {a, b}); }
Array operator*(const Operand& a, const Operand& b) { return elementwise("mul", {a, b}); }
Array operator/(const Operand& a, const Operand& b) { return elementwise("div", {a, b}); }
Array operator-(const Operand& x) { return elementwise("neg", {x}); }
Array less(const Operand& a, const Operand& b) { return elementwise("less", {a, b}); }
Array equal(const Operand& a, const Operand& b) { return elementwise("equal", {a, b}); }
Array minimum(const Operand& a, const Operand& b) { return elementwise("min", {a, b}); }
Array maximum(const Operand& a, const Operand& b) { return elementwise("max", {a, b}); }
Array where(const Operand& condition, const Operand& then, const Operand& otherwise) {
  return elementwise("select", {condition, then, otherwise}, 1);
}
Array abs(const Operand& x) { return elementwise("abs", {x}); }
Array sqrt(const Operand& x) { return elementwise("sqrt", {x}); }
Array exp(const Operand& x) { return elementwise("exp", {x}); }
Array log(const Operand& x) { return elementwise("log", {x}); }
Array tanh(const Operand& x) { return elementwise("tanh", {x}); }
Array cast(const Operand& x, DType type) { return record("cast", {x}, {{"dtype", type}}); }

Array sum(const Operand& x, const Axes& axes, bool keepdims) {
  return reduce("sum", x, axes, keepdims);
}
Array prod(const Operand& x, const Axes& axes, bool keepdims) {
  return reduce("product", x, axes, keepdims);
}
Array min(const Operand& x, const Axes& axes, bool keepdims) {
  return reduce("min", x, axes, keepdims);
}
Array max(const Operand& x, const Axes& axes, bool keepdims) {
  return reduce("max", x, axes, keepdims);
}
Array mean(const Operand& x, const Axes& axes, bool keepdims) {
  return record("mean", {x}, {{"axes", axes}, {"keepdims", keepdims}});
}
Array argmin(const Operand& x, const Axes& axes, bool keepdims, DType index_type) {
  return arg_reduce("min", x, axes, keepdims, index_type);
}
Array argmax(const Operand& x, const Axes& axes, bool keepdims, DType index_type) {
  return arg_reduce("max", x, axes, keepdims, index_type);
}
Array softmax(const Operand& x, const Axes& axes) {
  return record("softmax", {x}, {{"axes", axes}});
}
std::pair<Array, Array> top_k(const Operand& x, const Operand& k, int axis, bool largest) {
  const std::vector<Array> best =
      GraphAccess::record("top_k", "top_k", {x, k}, {{"axis", axis}, {"largest", largest}});
  return {best[0], best[1]};
}
Array matmul(const Operand& a, const Operand& b) { return record("matmul", {a, b}); }
Array einsum(const std::string& equation, const Operands& operands) {
  return record("einsum", operands, {{"equation", equation}});
}

Array size(const Operand& x, int axis) { return record("size", {x}, {{"axis", axis}}); }
Array reshape(const Operand& x, const Operands& sizes) {
  Operands operands{x};
  operands.insert(operands.end(), sizes.begin(), sizes.end());
  return record("reshape", operands);
}
Array expand_dims(const Operand& x, int axis) {
  return record("expand_dims", {x}, {{"axis", axis}});
}
Array transpose(const Operand& x, const Axes& permutation) {
  return record("transpose", {x}, {{"axes", permutation}});
}
Array slice(const Operand& x, int axis, const Operand& start, const Operand& stop,
            std::int64_t step) {
  return record("slice", {x, start, stop}, {{"axis", axis}, {"step", step}});
}
Array concat(const Operands& arrays, int axis) {
  return record("concat", arrays, {{"axis", axis}});
}
Array take(const Operand& x, const Operand& indices, int axis) {
  return record("take", {x, indices}, {{"axis", axis}});
}

}  // namespace tilefold
