#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "routines/routine.h"
#include "shape/facts.h"
#include "shape/scope.h"
#include "shape/signature.h"
#include "structured/body.h"
#include "structured/tile_shape.h"
#include "support/flow.h"
#include "tilefold/tensor.h"

namespace tilefold::structured {

/// Axis `k` of a nest is `Symbol::axis(k)` and runs from 0 to its extent.
struct Axis {
  Size extent;
  bool reduced = false;
  std::int64_t tile = 0;  ///< the size of the user's tiles along it, if they have one

  /// Whether they are the same loop, however it is tiled.
  bool operator==(const Axis& other) const {
    return extent == other.extent && reduced == other.reduced;
  }
};

struct Store {
  Access access;
  NodeId value = 0;  ///< of the buffer's type
};

/// A structured op: a scalar body evaluated at each point of a box of axes.
///
/// Reducer nodes run over all the reduced axes together, in one *sweep*, so their operands do not
/// depend on Part nodes. A store writes a different element at each point. One whose access uses no
/// reduced axis happens once for each point of the kept axes, after the sweep; any other happens
/// during the sweep and uses every axis. A nest never loads a buffer that it stores.
struct Nest {
  std::vector<Axis> axes;
  Body body;
  std::vector<Store> stores;
  std::vector<int> origins;  ///< into `Program::origins`
  /// Those that its ops asked for. If the axes have tiles, they are from the first.
  std::vector<TileShape> tile_shapes;
};

/// A buffer seen as a tensor.
struct View {
  BufferId buffer = 0;
  Shape shape;
};

/// Work that has no fixed loop nest.
struct Call {
  Routine routine;
  std::vector<View> inputs, outputs;
  int origin = 0;
};

/// A branch or a loop.
struct Control {
  Flow flow = Flow::If;
  std::vector<int> bodies;  ///< into `Program::bodies`
  std::vector<View> inputs, outputs;
  int origin = 0;
  Scope scope;
};

using Step = std::variant<Nest, Call, Control>;

struct Buffer {
  enum class Role : std::uint8_t { Input, Constant, Intermediate, Output };
  Role role = Role::Intermediate;
  DType type = DType::Float32;
  Size count;
  Tensor constant;
};

/// Steps in an order that they can run in. Each element of a buffer is written once; several nests
/// may each write a part of one buffer.
struct Program {
  Facts facts;
  Signature signature;
  std::vector<Buffer> buffers;
  std::vector<BufferId> inputs, outputs;  ///< in the signature's order; all distinct
  std::vector<Step> steps;
  std::vector<std::string> origins;  ///< the user's nodes, as in `node "scores" (MatMul)`
  std::vector<int> graph_origins;    ///< the graph's number for each, as two may read alike
  /// One that no call can pass the checks of has nothing but its facts.
  std::vector<Program> bodies;
};

bool is_tiled(const Nest& nest);

/// Whether the store happens at each point of the sweep, and not once after it.
bool happens_in_sweep(const Nest& nest, const Store& store);

/// Sorted, once each.
std::vector<BufferId> buffers_read(const Step& step);
std::vector<BufferId> buffers_written(const Step& step);

/// Throws an InternalError unless the rules stated above hold.
void verify(const Nest& nest, const std::vector<Buffer>& buffers);
void verify(const Program& program);

/// Buffers print as b0, b1 and so on.
std::string to_string(const Nest& nest, std::span<const std::string> dim_names = {});
std::string to_string(const Call& call, std::span<const std::string> dim_names = {});
/// `bodies` is the text of each.
std::string to_string(const Control& control, const std::vector<std::string>& bodies,
                      std::span<const std::string> dim_names);
std::string to_string(const Program& program);

}  // namespace tilefold::structured
