// Indices, predicates, loads and stores. The sweep is in sweep.cpp.

#include "tile/emitter.h"

#include <algorithm>

#include "support/containers.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/overloaded.h"

namespace tilefold::tile {

using structured::Predicate;
using enum ScalarOp;

Emitter::Emitter(Draft& draft, const Loops& loops, const Placement& placement,
                 std::vector<int> grid)
    : loops_(loops),
      placement_(placement),
      grid_(std::move(grid)),
      varies_(fuse::dependence(loops.nest)),
      reducers_(fuse::nodes_of<structured::Reducer>(loops.nest)),
      draft_(draft),
      builder_(draft.builder) {}

Cursor Emitter::start() const {
  return {.at = Values(first_row_axis(nest()) + 1, -1), .nodes = Values(nest().body.size(), -1)};
}

ValueId Emitter::begin(int axis) {
  const int place = position(grid_, axis);
  return place < 0 ? builder_.integer(0) : builder_.parameter(Parameter::Kind::Range, 2 * place);
}

ValueId Emitter::end(int axis, const Cursor& cursor) {
  const int place = position(grid_, axis);
  Cursor here = cursor;
  const ValueId end = place >= 0 ? builder_.parameter(Parameter::Kind::Range, 2 * place + 1)
                                 : index(nest().axes[axis].extent, here);
  return has_limit(axis) ? builder_.apply(Min, {end, index(loops_.limits.at(axis), here)}) : end;
}

ValueId Emitter::index(const Size& expression, Cursor& cursor) {
  Values terms;
  const Symbol shifted = Symbol::axis(cursor.shift.axis);
  Size rest = cursor.shift.steps == 0
                  ? expression
                  : substitute(expression, shifted, shifted + Size(cursor.shift.steps));
  for (const Symbol symbol : symbols(expression)) {
    if (symbol.kind == Symbol::Kind::Dim) continue;
    const ValueId variable = symbol.kind == Symbol::Kind::Axis
                                 ? cursor.at[symbol.id]
                                 : builder_.convert(Cast, value(symbol.id, cursor), DType::Int64);
    const std::optional<Size> scale = coefficient(expression, symbol);
    ensure(variable >= 0 && scale, "an index is not affine in the enclosing loops");
    terms.push_back(builder_.apply(Mul, {variable, draft_.size(scale.value_or(0))}));
    rest = substitute(rest, symbol, 0);
  }
  if (terms.empty()) return draft_.size(rest);
  // Outer terms are added first, so that their sum leaves the inner loops. The constant comes last,
  // where it becomes part of an address.
  std::ranges::stable_sort(terms, {}, [&](ValueId term) { return builder_.depth(term); });
  ValueId sum = draft_.size(rest - rest.offset());
  for (const ValueId term : terms) sum = builder_.apply(Add, {sum, term});
  return builder_.apply(Add, {sum, builder_.integer(rest.offset())});
}

ValueId Emitter::holds(const Predicate& predicate, Cursor& cursor) {
  ValueId signs = index(predicate.front(), cursor);
  for (const Size& condition : std::span(predicate).subspan(1))
    signs = builder_.apply(Or, {signs, index(condition, cursor)});
  return builder_.apply(LessEqual, {builder_.integer(0), signs});
}

Size Emitter::lane_stride(const Size& expression) const {
  if (placement_.lane_axis < 0) return 0;
  return coefficient(expression, Symbol::axis(placement_.lane_axis)).value();
}

bool Emitter::has_lane_values(const Size& expression) const {
  return placement_.lane_axis >= 0 && std::ranges::any_of(symbols(expression), [&](Symbol symbol) {
           return symbol.kind == Symbol::Kind::Node && varies_[symbol.id][placement_.lane_axis];
         });
}

int Emitter::rows_of(NodeId node, const Cursor& cursor) const {
  AxisSet axes = placement_.outer_row_axes;
  if (placement_.row_axis >= 0) axes.set(placement_.row_axis);
  return (varies_[node] & axes).any() ? cursor.rows : 1;
}

int Emitter::lanes_of(NodeId node, const Cursor& cursor) const {
  return placement_.lane_axis >= 0 && varies_[node][placement_.lane_axis] ? cursor.lanes : 1;
}

ValueId Emitter::index_of_each_lane(const Size& expression, DType type, Cursor& cursor) {
  const ValueId first = builder_.convert(Cast, index(expression, cursor), type);
  const Size stride = lane_stride(expression);
  if (stride == 0) return first;
  const ValueId step = builder_.convert(Cast, index(stride, cursor), type);
  return builder_.apply(
      Add, {first, builder_.apply(Mul, {builder_.iota({type, 1, cursor.lanes}), step})});
}

/// The condition at the tile's worst lane and the sweep's worst point, if those are known.
std::optional<Size> Emitter::least_in_tile(const Size& condition, int lanes) const {
  if (uses(condition, Symbol::Kind::Node)) return std::nullopt;
  Size least = condition;
  for (const int axis : fuse::members(fuse::axes_of(condition))) {
    const bool is_reduced = nest().axes[axis].reduced;
    if (!is_reduced && axis != placement_.lane_axis) continue;
    const Size slope = coefficient(condition, Symbol::axis(axis)).value();
    if (is_reduced) least = substitute(least, Symbol::axis(axis), 0);
    least = least + min(slope, 0) * ((is_reduced ? nest().axes[axis].extent : lanes) - 1);
  }
  return least;
}

std::optional<ValueId> Emitter::interior(Cursor& cursor) {
  Predicate worst;
  for (const structured::Node& node : nest().body) {
    const auto* holds = std::get_if<structured::Holds>(&node.op);
    const auto* load = std::get_if<structured::Load>(&node.op);
    if (!holds && !load) continue;
    for (const Size& condition : holds ? holds->predicate : load->predicate) {
      if (const std::optional<Size> least = least_in_tile(condition, cursor.lanes))
        intern(worst, *least);
    }
  }
  for (const Size& a : worst) {
    if (std::ranges::any_of(worst, [&](const Size& b) { return is_at_most(a + b, -1); }))
      return std::nullopt;
  }
  if (worst.empty()) return std::nullopt;
  return holds(worst, cursor);
}

Predicate Emitter::unsettled(const Predicate& predicate, const Cursor& cursor) const {
  Predicate open = predicate;
  if (cursor.is_interior) {
    std::erase_if(open,
                  [&](const Size& condition) { return least_in_tile(condition, 1).has_value(); });
  }
  return open;
}

/// The valid lanes for which the predicate holds, if they are sure to be neighbours.
std::optional<Emitter::LaneRange> Emitter::lane_range(const Predicate& predicate, int lanes,
                                                      Cursor& cursor) {
  const ValueId zero = builder_.integer(0);
  const ValueId all = builder_.integer(lanes);
  LaneRange range{zero, lanes > 1 ? cursor.valid_lanes.value_or(all) : all};
  for (const Size& condition : predicate) {
    const std::optional<std::int64_t> slope = lane_stride(condition).constant();
    if (!slope || has_lane_values(condition)) return std::nullopt;
    // How many lanes come before the condition's value crosses zero.
    const auto lanes_before = [&](const Size& distance) {
      const ValueId ahead = builder_.apply(Max, {index(distance, cursor), zero});
      return builder_.apply(
          Min, {builder_.apply(Div, {ahead, builder_.integer(std::abs(*slope))}), all});
    };
    if (*slope > 0) {
      range.first = builder_.apply(Max, {range.first, lanes_before(*slope - 1 - condition)});
    } else if (*slope < 0) {
      range.end = builder_.apply(Min, {range.end, lanes_before(condition - *slope)});
    } else {
      range.end = builder_.apply(
          Select, {builder_.apply(Less, {index(condition, cursor), zero}), zero, range.end});
    }
  }
  return range;
}

/// True in the valid lanes for which the predicate holds.
ValueId Emitter::mask(const Predicate& predicate, int lanes, Cursor& cursor) {
  if (const std::optional<LaneRange> range = lane_range(predicate, lanes, cursor)) {
    const ValueId lane = builder_.iota({DType::Int32, 1, lanes});
    const auto is_before = [&](ValueId bound) {
      return builder_.apply(Less, {lane, builder_.convert(Cast, bound, DType::Int32)});
    };
    if (builder_.known_integer(range->first) == 0) return is_before(range->end);
    return builder_.apply(And,
                          {builder_.apply(Not, {is_before(range->first)}), is_before(range->end)});
  }
  ValueId all = mask({}, lanes, cursor);
  for (const Size& condition : predicate) {
    const ValueId each = index_of_each_lane(condition, DType::Int64, cursor);
    all = builder_.apply(And, {all, builder_.apply(LessEqual, {builder_.integer(0), each})});
  }
  return all;
}

ValueId Emitter::load(BufferId buffer, DType type, const Size& offset, int lanes, Cursor& cursor,
                      std::optional<ValueId> valid_lanes) {
  Values address = {index(offset, cursor), builder_.integer(1)};
  if (valid_lanes) address.insert(address.end(), {builder_.integer(0), *valid_lanes});
  const int rows = builder_.type(address.front()).rows;
  return builder_.read(Load{draft_.slot(buffer, type)}, {type, rows, lanes}, std::move(address));
}

ValueId Emitter::load_at(BufferId buffer, DType type, ValueId offset) {
  return builder_.read(Load{draft_.slot(buffer, type)}, {type, builder_.type(offset).rows},
                       {offset, builder_.integer(1)});
}

ValueId Emitter::distance(BufferId from, BufferId to, DType type) {
  const int first = draft_.slot(from, type);
  return builder_.distance(first, draft_.slot(to, type));
}

/// Loads both the neighbours, if they exist, and the first element, and picks one of the two.
ValueId Emitter::load_maybe_broadcast(int buffer, Type type, const Size& offset, Cursor& cursor) {
  const ValueId zero = builder_.integer(0);
  const ValueId one = builder_.integer(1);
  const ValueId start = index(offset, cursor);
  const ValueId stride = index(lane_stride(offset), cursor);
  const ValueId count =
      builder_.apply(Mul, {stride, cursor.valid_lanes.value_or(builder_.integer(type.lanes))});
  const ValueId neighbours = builder_.read(Load{buffer}, type, {start, one, zero, count});
  const ValueId first = builder_.read(Load{buffer}, {type.element}, {start, one});
  return builder_.apply(Select, {builder_.apply(Equal, {stride, zero}), first, neighbours});
}

ValueId Emitter::load(NodeId node, Cursor& cursor) {
  const structured::Load& source = fuse::load_at(nest(), node);
  const Size flat = offset(source.access);
  const Predicate predicate = unsettled(source.predicate, cursor);
  const Type type{nest().body[node].type, rows_of(node, cursor), lanes_of(node, cursor)};
  const int buffer = draft_.slot(source.access.buffer, type.element);
  const bool is_masked = !predicate.empty() || (type.lanes > 1 && cursor.valid_lanes);
  const auto whole = [&](ValueId value, int lanes) {
    return builder_.expand(value, type.rows, lanes);
  };

  const std::optional<LaneRange> range = lane_range(predicate, type.lanes, cursor);
  if (predicate.empty() && type.lanes > 1 && type.rows == 1 && !has_lane_values(flat) &&
      !lane_stride(flat).constant() && is_unit_or_zero(lane_stride(flat))) {
    return load_maybe_broadcast(buffer, type, flat, cursor);
  }
  // Where all lanes are outside or none, they read zeros: a mask over unmapped memory is slow.
  const auto is_for_all_lanes = [&](const Size& condition) { return lane_stride(condition) == 0; };
  if (range && !predicate.empty() && type.lanes > 1 && !cursor.valid_lanes &&
      !has_lane_values(flat) && lane_stride(flat) == 1 &&
      type.lanes * size_of(type.element) < kZeroBytes &&
      std::ranges::all_of(predicate, is_for_all_lanes)) {
    const ValueId start = builder_.apply(
        Select, {holds(predicate, cursor), index(flat, cursor), builder_.distance(buffer, kZeros)});
    return builder_.read(Load{buffer}, type, {whole(start, 1), builder_.integer(1)});
  }
  if (range && !has_lane_values(flat)) {
    Values address = {whole(index(flat, cursor), 1),
                      index(type.lanes > 1 ? lane_stride(flat) : 1, cursor)};
    if (is_masked) address.insert(address.end(), {range->first, range->end});

    return builder_.read(Load{buffer}, type, std::move(address));
  }
  Values address = {whole(index_of_each_lane(flat, DType::Int64, cursor), type.lanes)};
  if (is_masked) address.push_back(whole(mask(predicate, type.lanes, cursor), type.lanes));
  return builder_.read(Gather{buffer}, type, std::move(address));
}

std::vector<NodeId> Emitter::transposable_loads(int axis, const Cursor& cursor) const {
  if (cursor.valid_lanes || cursor.lanes < kTransposedSteps || cursor.at[placement_.lane_axis] < 0)
    return {};
  std::vector<NodeId> loads = fuse::nodes_of<structured::Load>(nest());
  std::erase_if(loads, [&](NodeId id) {
    const structured::Load& load = fuse::load_at(nest(), id);
    // While one operand is packed, the loops over the other's axes are not open.
    const auto is_closed = [&](int other) { return other != axis && cursor.at[other] < 0; };
    return !load.predicate.empty() || rows_of(id, cursor) > 1 ||
           std::ranges::any_of(fuse::members(fuse::axes_of(load.access)), is_closed) ||
           !is_transposable(load.access, placement_.lane_axis, axis);
  });
  return loads;
}

Values Emitter::load_transposed(NodeId node, Cursor& cursor, int steps) {
  const structured::Access& access = fuse::load_at(nest(), node).access;
  const DType type = nest().body[node].type;
  const Size flat = offset(access);
  return builder_.read_transposed(draft_.slot(access.buffer, type), {type, 1, cursor.lanes}, steps,
                                  {index(flat, cursor), index(lane_stride(flat), cursor)});
}

std::vector<const structured::Store*> Emitter::transposable_stores(int axis,
                                                                   const Cursor& cursor) const {
  // A branch around the borders would keep the values to itself.
  const auto has_condition = [](const structured::Node& node) {
    const auto* load = std::get_if<structured::Load>(&node.op);
    return load ? !load->predicate.empty() : std::holds_alternative<structured::Holds>(node.op);
  };
  if (cursor.valid_lanes || cursor.lanes < kTransposedSteps ||
      placement_.kind != Placement::Kind::Across ||
      std::ranges::any_of(nest().body, has_condition)) {
    return {};
  }
  std::vector<const structured::Store*> stores;
  for (const structured::Store& store : nest().stores) {
    if (is_transposable(store.access, placement_.lane_axis, axis)) stores.push_back(&store);
  }
  return stores;
}

void Emitter::store_transposed(const structured::Store& store, Values steps, Cursor& cursor) {
  const Size flat = offset(store.access);
  steps.insert(steps.end(), {index(flat, cursor), index(lane_stride(flat), cursor)});
  builder_.write(StoreTransposed{draft_.slot(store.access.buffer, nest().body[store.value].type)},
                 std::move(steps));
}

void Emitter::store(BufferId buffer, ValueId tile, const Size& offset, const Size& stride,
                    Cursor& cursor) {
  Values operands = {builder_.expand(tile, cursor.rows, cursor.lanes), index(offset, cursor),
                     index(stride, cursor)};
  if (cursor.valid_lanes) operands.push_back(*cursor.valid_lanes);
  builder_.write(Store{draft_.slot(buffer, builder_.type(tile).element)}, std::move(operands));
}

void Emitter::store(const structured::Store& store, Cursor& cursor) {
  if (cursor.held && cursor.held->contains(&store)) {
    return cursor.held->at(&store).push_back(
        builder_.expand(value(store.value, cursor), 1, cursor.lanes));
  }
  const Size flat = offset(store.access);
  const auto wish = placement_.bypasses.find(store.access.buffer);
  if (wish != placement_.bypasses.end() && cursor.rows == 1 && cursor.lanes > 1 &&
      !cursor.valid_lanes && lane_stride(flat) == 1) {
    const ValueId tile = builder_.expand(value(store.value, cursor), 1, cursor.lanes);
    return builder_.write(
        StorePastCache{draft_.slot(store.access.buffer, builder_.type(tile).element)},
        {tile, index(flat, cursor), index(wish->second, cursor)});
  }
  this->store(store.access.buffer, value(store.value, cursor), flat,
              cursor.lanes > 1 ? lane_stride(flat) : 1, cursor);
}

void Emitter::prefetch(BufferId buffer, DType type, const Size& offset, std::int64_t elements,
                       Cursor& cursor) {
  const std::int64_t line = static_cast<std::int64_t>(kCacheLineBytes) / size_of(type);
  for (std::int64_t element = 0; element < elements; element += line) {
    builder_.write(Prefetch{draft_.slot(buffer, type)}, {index(offset + element, cursor)});
  }
}

void Emitter::look_ahead(std::span<const Lookahead> lookaheads, Cursor& cursor) {
  if (cursor.lanes == 1 || cursor.valid_lanes) return;
  // In a band they are laid out for whole tiles, and would come in an order that memory dislikes.
  if (placement_.is_banded && cursor.lanes < placement_.lanes()) return;
  for (const auto& [buffer, type, offset, elements_per_lane, index] : lookaheads) {
    const int elements = elements_per_lane * cursor.lanes;
    if (cursor.shift.steps * elements * size_of(type) % kCacheLineBytes != 0) continue;
    Cursor ahead = cursor;
    if (index) ahead.nodes[*index] = later_index(*index, cursor);
    // The processor follows on from the first line of a gathered row, with fewer requests in
    // flight.
    prefetch(buffer, type, offset, index ? 1 : elements, ahead);
  }
}

ValueId Emitter::later_index(NodeId load, Cursor& cursor) {
  constexpr int kIndicesAhead = 8;
  const structured::Access& access = fuse::load_at(nest(), load).access;
  const DType type = nest().body[load].type;
  const ValueId place = builder_.apply(Min, {index(offset(access) + kIndicesAhead, cursor),
                                             index(element_count(access) - 1, cursor)});
  return builder_.read(Load{draft_.slot(access.buffer, type)}, {type, rows_of(load, cursor)},
                       {place, builder_.integer(1)});
}

ValueId Emitter::value(NodeId node, Cursor& cursor) {
  if (cursor.nodes[node] >= 0) return cursor.nodes[node];
  const structured::Node& source = nest().body[node];
  const ValueId result = match(
      source.op, [&](Scalar constant) { return builder_.constant(constant); },
      [&](const structured::Index& index) {
        return index_of_each_lane(index.value, source.type, cursor);
      },
      [&](const structured::Holds& holds) {
        const Predicate predicate = unsettled(holds.predicate, cursor);
        if (predicate.empty()) return builder_.constant(Scalar::from_int(DType::Bool, 1));
        return mask(predicate, lanes_of(node, cursor), cursor);
      },
      [&](const structured::Load&) { return load(node, cursor); },
      [&](ScalarOp op) {
        Values operands =
            mapped(source.operands, [&](NodeId operand) { return value(operand, cursor); });
        return is_conversion(op) ? builder_.convert(op, operands.front(), source.type)
                                 : builder_.apply(op, std::move(operands));
      },
      [](const auto&) -> ValueId {
        throw InternalError("a reduction's result is used in its sweep");
      });
  cursor.nodes[node] = result;
  return result;
}

}  // namespace tilefold::tile
