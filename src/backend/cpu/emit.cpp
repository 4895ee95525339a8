// A tile becomes one LLVM vector for each row and each run of `vector_lanes` lanes.

#include "backend/cpu/emit.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "backend/cpu/arithmetic.h"
#include "backend/cpu/memory.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilefold::cpu {
namespace {

using tile::Instruction;
using tile::Region;
using tile::ValueId;
using Vectors = std::vector<Vector>;

/// Which vector of a tile.
struct Piece {
  int row = 0, column = 0;
};

/// How many loops deep the region goes.
int loop_depth(const Region& region) {
  int deepest = 0;
  for (const Instruction& instruction : region.instructions) {
    const int own = std::holds_alternative<tile::Loop>(instruction.op) ? 1 : 0;
    for (const Region& inner : instruction.regions)
      deepest = std::max(deepest, own + loop_depth(inner));
  }
  return deepest;
}

class FunctionWriter {
 public:
  FunctionWriter(const tile::Function& function, const Machine& machine)
      : function_(function), machine_(machine), values_(function.types.size()) {}

  std::string run(const std::string& symbol) && {
    write_spare_memory(out_);
    for (int buffer = 0; buffer < length(function_.buffers); ++buffer) {
      out_.line("%m{} = load ptr, ptr {}", buffer,
                out_.named("getelementptr ptr, ptr %buffers, i64 {}", buffer));
    }
    write(function_.body);
    if (needs_fence_) write_store_fence(out_, machine_);
    out_.line("ret void");
    return std::move(out_).finish(fmt::format(
        R"(define void @{0}(ptr %buffers, ptr %sizes, ptr %ranges) nounwind "prefer-vector-width"="{1}" "min-legal-vector-width"="{1}")",
        symbol, 8 * machine_.target.vector_bytes));
  }

 private:
  tile::Type type(ValueId value) const { return function_.types[value]; }
  int columns(ValueId value) const {
    return std::max(1, type(value).lanes / function_.vector_lanes);
  }
  int width(ValueId value) const { return std::min(type(value).lanes, function_.vector_lanes); }

  /// A tile with one row or one lane stands for any.
  const Vector& at(ValueId value, Piece piece) const {
    const int row = type(value).rows == 1 ? 0 : piece.row;
    return values_[value][row * columns(value) + (columns(value) == 1 ? 0 : piece.column)];
  }

  /// The value whose shape tells how many vectors the instruction works on.
  static ValueId shape_of(const Instruction& instruction) {
    return (instruction.results.empty() ? instruction.operands : instruction.results).front();
  }

  void write(const Region& region) {
    std::span<const Instruction> rest = region.instructions;
    while (!rest.empty()) {
      const auto nested =
          std::ranges::find_if(rest, [](const Instruction& next) { return !next.regions.empty(); });
      write_straight({rest.begin(), nested});
      if (nested == rest.end()) break;
      match(
          nested->op, [&](tile::Loop loop) { write_loop(*nested, loop.step); },
          [&](tile::If) { write_if(*nested); }, [&](const auto&) { write_fold(*nested); });
      rest = {nested + 1, rest.end()};
    }
  }

  /// Takes one vector through all the instructions before the next, so that few are live at once.
  /// A long chain would leave the processor waiting, so there the vectors take turns.
  void write_straight(std::span<const Instruction> instructions) {
    int rows = 0;
    int most_columns = 0;
    for (const Instruction& instruction : instructions) {
      rows = std::max(rows, type(shape_of(instruction)).rows);
      most_columns = std::max(most_columns, columns(shape_of(instruction)));
      for (const ValueId result : instruction.results) values_[result].clear();
    }
    constexpr int kLongChain = 10;
    const bool interleaves = longest_chain(instructions) >= kLongChain;
    const int together = !interleaves ? 1 : most_columns == 1 ? rows : most_columns;
    for (int first = 0; first < rows * most_columns; first += together) {
      for (const Instruction& instruction : instructions) {
        for (int piece = first; piece < first + together; ++piece)
          write(instruction, {piece / most_columns, piece % most_columns});
      }
    }
  }

  /// The most instructions on vectors of which each needs the one before.
  int longest_chain(std::span<const Instruction> instructions) const {
    std::unordered_map<ValueId, int> depths;
    int longest = 0;
    for (const Instruction& instruction : instructions) {
      if (instruction.results.empty() || type(shape_of(instruction)).lanes == 1) continue;
      int depth = 0;
      for (const ValueId operand : instruction.operands) depth = std::max(depth, depths[operand]);
      depths[shape_of(instruction)] = depth + 1;
      longest = std::max(longest, depth + 1);
    }
    return longest;
  }

  void write(const Instruction& instruction, Piece piece) {
    const ValueId shape = shape_of(instruction);
    if (piece.row >= type(shape).rows || piece.column >= columns(shape)) return;
    if (const auto* load = std::get_if<tile::LoadTransposed>(&instruction.op))
      return write_transposed(instruction, load->buffer, piece.column);
    Vector result = write_piece(instruction, piece);
    if (!instruction.results.empty()) values_[shape].push_back(std::move(result));
  }

  static std::string buffer(int index) {
    return index == tile::kZeros ? "@zeros" : fmt::format("%m{}", index);
  }

  void write_transposed(const Instruction& load, int source, int column) {
    const ValueId shape = shape_of(load);
    const Vectors steps = write_transposed_load(
        out_, {buffer(source), type(shape).element, width(shape), column * width(shape),
               at(load.operands[0], {}), at(load.operands[1], {})});
    for (int step = 0; step < length(steps); ++step)
      values_[load.results[step]].push_back(steps[step]);
  }

  Vector write_piece(const Instruction& instruction, Piece piece) {
    const ValueId shape = shape_of(instruction);
    const DType element = type(shape).element;
    const int lanes = width(shape);
    const Vectors operands =
        mapped(instruction.operands, [&](ValueId value) { return at(value, piece); });
    const auto operand = [&](int index) {
      return index < length(operands) ? std::optional(operands[index]) : std::nullopt;
    };

    const int first_lane = piece.column * lanes;
    return match(
        instruction.op, [&](Scalar value) { return constant(value, lanes); },
        [&](tile::Parameter parameter) {
          const char* array = parameter.kind == tile::Parameter::Kind::Size ? "%sizes" : "%ranges";
          return out_.value(
              element, 1, "load i64, ptr {}",
              out_.named("getelementptr i64, ptr {}, i64 {}", array, parameter.position));
        },
        [&](tile::Iota) { return sequence(element, lanes, piece.row + first_lane); },
        [&](tile::Expand) {
          const bool is_repeat = operands[0].lanes == 1 && piece.column > 0;
          if (is_repeat) return at(shape, {piece.row, 0});
          if (type(instruction.operands[0]).rows == 1 && piece.row > 0)
            return at(shape, {0, piece.column});
          return out_.splat(operands[0], lanes);
        },
        [&](ScalarOp op) { return write_op(out_, op, element, operands); },
        [&](tile::Load load) {
          return write_load(out_, machine_,
                            {buffer(load.buffer), element, lanes, first_lane, operands[0],
                             operands[1], operand(2), operand(3)});
        },
        [&](tile::Gather gather) {
          return write_gather(out_, buffer(gather.buffer), element, operands[0], operand(1));
        },
        [&](tile::Store store) {
          write_store(out_, machine_,
                      {buffer(store.buffer), element, lanes, first_lane, operands[1], operands[2],
                       std::nullopt, operand(3)},
                      operands[0]);
          return Vector();
        },
        [&](tile::StorePastCache store) {
          // One branch serves the whole tile.
          if (piece.column + 1 < columns(shape)) return Vector();
          write_store_past_cache(out_,
                                 {.buffer = buffer(store.buffer),
                                  .element = element,
                                  .lanes = lanes,
                                  .offset = operands[1],
                                  .stride = integer(1)},
                                 values_[shape], operands[2]);
          needs_fence_ = true;
          return Vector();
        },
        [&](tile::StoreTransposed store) {
          constexpr int kSteps = tile::kTransposedSteps;
          write_transposed_store(out_,
                                 {buffer(store.buffer), element, lanes, first_lane,
                                  operands[kSteps], operands[kSteps + 1]},
                                 std::span(operands).first(kSteps));
          return Vector();
        },
        [&](tile::Distance distance) {
          return write_distance(out_, buffer(distance.from), buffer(distance.to),
                                function_.buffers[distance.from]);
        },
        [&](tile::Prefetch prefetch) {
          write_prefetch(out_, buffer(prefetch.buffer), function_.buffers[prefetch.buffer],
                         operands[0]);
          return Vector();
        },
        [](const auto&) -> Vector { throw InternalError("an instruction lacks its region"); });
  }

  Vectors all_vectors(std::span<const ValueId> values) const {
    Vectors all;
    for (const ValueId value : values)
      all.insert(all.end(), values_[value].begin(), values_[value].end());
    return all;
  }

  /// Gives the values fresh names, for phi instructions to define.
  Vectors name_all(std::span<const ValueId> values) {
    for (const ValueId value : values) {
      values_[value].assign(static_cast<std::size_t>(type(value).rows) * columns(value),
                            {type(value).element, width(value)});
      for (Vector& vector : values_[value]) vector.name = out_.fresh_name();
    }
    return all_vectors(values);
  }

  void write_loop(const Instruction& loop, std::int64_t step) {
    const Region& body = loop.regions.front();
    const Vector end = at(loop.operands[1], {});
    Vectors initial = all_vectors(std::span(loop.operands).subspan(2));
    initial.insert(initial.begin(), at(loop.operands[0], {}));
    const std::string before = out_.block();
    const std::string top = out_.fresh_name();
    const std::string done = out_.fresh_name();
    const auto branch_on = [&](const Vector& index) {
      out_.line("br {}, label {}, label {}", typed(out_.compare("icmp slt", index, end)), top,
                done);
    };
    branch_on(initial.front());

    out_.start_block(top);
    const std::size_t top_mark = out_.mark();
    const Vectors current = name_all(body.parameters);
    // LLVM's strength reduction gains nothing outside the inner loops, where it takes time that
    // grows steeply with the depth. It cannot see through this.
    constexpr int kInnerLoops = 3;
    if (loop_depth(body) >= kInnerLoops) {
      values_[body.parameters.front()] = {
          out_.binary("xor", current.front(), write_opaque_zero(out_))};
    }
    write(body);
    Vectors next = all_vectors(body.yields);
    next.insert(next.begin(), out_.binary("add nsw", current.front(), integer(step)));
    branch_on(next.front());

    const std::string bottom = out_.block();
    const auto phis = [&](const Vectors& defined) {
      std::string text;
      for (int i = 0, source = length(next) - length(defined); i < length(defined); ++i, ++source) {
        text += fmt::format("  {} = phi {} [{}, {}], [{}, {}]\n", defined[i].name,
                            type_name(defined[i]), initial[source].name, before, next[source].name,
                            bottom);
      }
      return text;
    };
    out_.insert(top_mark, phis(current));
    out_.start_block(done);
    out_.insert(out_.mark(), phis(name_all(loop.results)));
  }

  void write_if(const Instruction& branch) {
    out_.branch(
        at(branch.operands[0], {}), [&] { write(branch.regions[0]); },
        [&] { write(branch.regions[1]); });
  }

  void write_fold(const Instruction& fold) {
    for (const ValueId result : fold.results) values_[result].clear();
    for (int row = 0; row < type(fold.results.front()).rows; ++row) write_fold(fold, row);
  }

  void write_fold(const Instruction& fold, int row) {
    const Region& region = fold.regions.front();
    const auto combine = [&](Vectors a, const Vectors& b) {
      a.insert(a.end(), b.begin(), b.end());
      for (int i = 0; i < length(a); ++i) values_[region.parameters[i]] = {a[i]};
      write(region);
      return all_vectors(region.yields);
    };
    std::vector<Vectors> states(values_[fold.operands.front()].size() /
                                type(fold.results.front()).rows);
    for (int column = 0; column < length(states); ++column) {
      states[column] = mapped(
          fold.operands, [&](ValueId part) { return values_[part][row * states.size() + column]; });
    }
    while (states.size() > 1) {
      const int half = (length(states) + 1) / 2;
      for (int column = 0; column + half < length(states); ++column)
        states[column] = combine(states[column], states[column + half]);
      states.resize(half);
    }
    Vectors state = states.front();
    const bool to_scalar = width(fold.results.front()) == 1;
    for (int half = function_.vector_lanes / 2; to_scalar && half > 0; half /= 2) {
      std::vector<int> partners(function_.vector_lanes);
      for (int lane = 0; lane < length(partners); ++lane) partners[lane] = lane ^ half;
      state = combine(state, mapped(state, [&](const Vector& part) {
                        return out_.shuffle(part, part, partners);
                      }));
    }
    for (int part = 0; part < length(state); ++part) {
      values_[fold.results[part]].push_back(to_scalar ? out_.lane(state[part], 0) : state[part]);
    }
  }

  const tile::Function& function_;
  const Machine& machine_;
  Writer out_;
  std::vector<Vectors> values_;  ///< by value, row after row
  bool needs_fence_ = false;
};

}  // namespace

std::string emit_llvm(const tile::Function& function, const Machine& machine,
                      const std::string& symbol) {
  return FunctionWriter(function, machine).run(symbol);
}

}  // namespace tilefold::cpu
