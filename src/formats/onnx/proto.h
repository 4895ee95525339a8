#pragma once

// What a model file says, with names still as text. Only what tilefold uses is kept.

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "formats/onnx/read.h"
#include "formats/onnx/tensors.h"

namespace tilefold::onnx {

struct GraphProto;

/// Within a function, stands for the attribute of this name that the caller gives.
struct Reference {
  std::string name;
};

using Attribute =
    std::variant<Unsupported, std::int64_t, float, std::string, Tensor, std::vector<std::int64_t>,
                 std::vector<float>, std::vector<std::string>, std::shared_ptr<const GraphProto>,
                 Reference>;
using Attributes = std::map<std::string, Attribute>;

/// Names an op or a function. The default domain is empty.
struct OpName {
  std::string domain, type, overload;

  auto operator<=>(const OpName&) const = default;
};

struct NodeProto {
  std::string name;
  OpName op;
  std::vector<std::string> inputs, outputs;  ///< an empty name leaves one out
  std::vector<std::string> captures;         ///< what the graphs among its attributes use
  Attributes attributes;
};

struct ValueProto {
  Declaration declaration;
  std::string unsupported = "a value without a type";  ///< why the declaration has no type
};

struct GraphProto {
  std::vector<ValueProto> inputs, outputs;
  std::vector<NamedTensor> initializers;
  std::vector<NodeProto> nodes;
};

/// The imported version of the default domain, or 0 if there is none.
using Opset = std::int64_t;

struct FunctionProto {
  std::vector<std::string> inputs, outputs;
  Attributes defaults;
  std::vector<NodeProto> nodes;
  Opset opset = 0;
};

struct ModelProto {
  GraphProto graph;
  std::map<OpName, FunctionProto> functions;
  Opset opset = 0;
};

ModelProto parse_model(Storage& storage);

/// As in `node "scores" (MatMul)`. A node without a name goes by its first output.
std::string describe(const NodeProto& node);

}  // namespace tilefold::onnx
