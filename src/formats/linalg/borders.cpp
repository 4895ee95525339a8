#include "formats/linalg/borders.h"

namespace tilefold::linalg {
namespace {

using structured::Body;
using structured::Load;
using structured::Node;

/// A buffer that fills a box of the result.
struct Piece {
  BufferId buffer = 0;
  std::vector<Range> box;
};

/// Where the predicate holds, if each of its conditions bounds one axis.
std::optional<std::vector<Range>> box_of(const structured::Predicate& predicate, Shape ends) {
  std::vector<Range> box(ends.size());
  int understood = 0;
  for (int k = 0; k < length(box); ++k) {
    const Size axis = Symbol::axis(k);
    for (const Size& condition : predicate) {
      const bool is_lower = !varies(condition - axis), is_upper = !varies(condition + axis);
      if (is_lower) box[k].start = axis - condition;
      if (is_upper) ends[k] = condition + axis + 1;
      understood += is_lower || is_upper ? 1 : 0;
    }
    box[k].count = ends[k] - box[k].start;
  }
  return understood == length(predicate) ? std::optional(box) : std::nullopt;
}

std::optional<Piece> as_piece(const Node& node, const Shape& shape) {
  const auto* load = std::get_if<Load>(&node.op);
  if (load == nullptr || load->predicate.empty()) return std::nullopt;
  const auto box = box_of(load->predicate, shape);
  if (!box) return std::nullopt;
  structured::Access whole{load->access.buffer};
  for (int k = 0; k < length(shape); ++k) {
    const Range& range = (*box)[k];
    if (range.count != 1) whole.dims.push_back({range.count, Symbol::axis(k) - range.start});
  }
  return whole == load->access ? std::optional(Piece{whole.buffer, *box}) : std::nullopt;
}

/// The piece that a select takes inside that piece's box.
std::optional<Piece> selected_piece(const Body& body, const Node& node, const Shape& shape) {
  const auto* op = std::get_if<ScalarOp>(&node.op);
  if (op == nullptr || *op != ScalarOp::Select) return std::nullopt;
  const auto* holds = std::get_if<structured::Holds>(&body[node.operands[0]].op);
  const auto* load = std::get_if<Load>(&body[node.operands[1]].op);
  if (holds == nullptr || load == nullptr || holds->predicate != load->predicate) {
    return std::nullopt;
  }
  return as_piece(body[node.operands[1]], shape);
}

/// The axis along which the pieces follow one another to fill `shape`.
std::optional<int> joining_axis(const std::vector<Piece>& pieces, const Shape& shape) {
  for (int axis = 0; axis < length(shape); ++axis) {
    std::vector<Range> expected = whole_ranges(shape);
    Size end = 0;
    const bool all_follow = std::ranges::all_of(pieces, [&](const Piece& piece) {
      expected[axis] = {end, piece.box[axis].count};
      end = end + piece.box[axis].count;
      return piece.box == expected;
    });
    if (all_follow && end == shape[axis]) return axis;
  }
  return std::nullopt;
}

/// The node's value, if it is the same at all points.
std::optional<Value> as_fill(Block& block, Buffers& buffers, const Node& node) {
  if (const auto* constant = std::get_if<Scalar>(&node.op)) return block.constant(*constant);
  const auto* load = std::get_if<Load>(&node.op);
  if (load == nullptr || !load->predicate.empty() || !load->access.dims.empty()) {
    return std::nullopt;
  }
  return only_element(block, buffers.tensor(load->access.buffer, {}));
}

}  // namespace

std::optional<TensorValue> print_borders(Block& block, Buffers& buffers, const Body& body,
                                         structured::NodeId value, const Shape& shape) {
  std::vector<Piece> pieces;
  const Node* rest = &body[value];
  while (std::optional<Piece> piece = selected_piece(body, *rest, shape)) {
    pieces.push_back(std::move(*piece));
    rest = &body[rest->operands[2]];
  }
  const auto tensor = [&](const Piece& piece) {
    return buffers.tensor(piece.buffer, counts(piece.box));
  };
  if (const auto fill = pieces.size() == 1 ? as_fill(block, buffers, *rest) : std::nullopt) {
    return pad(block, tensor(pieces[0]), pieces[0].box, shape, *fill);
  }
  const std::optional<Piece> last = as_piece(*rest, shape);
  if (!last) return std::nullopt;
  pieces.push_back(*last);
  const std::optional<int> axis = joining_axis(pieces, shape);
  if (!axis) return std::nullopt;
  return concat(block, mapped(pieces, tensor), *axis, shape);
}

}  // namespace tilefold::linalg
