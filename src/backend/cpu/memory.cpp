#include "backend/cpu/memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "support/containers.h"
#include "tile/ir.h"

namespace tilefold::cpu {
namespace {

DType in_memory(DType element) { return element == DType::Bool ? DType::UInt8 : element; }

Vector from_memory(Writer& out, const Vector& value, DType element) {
  return element == DType::Bool ? out.compare("icmp ne", value, constant_like(value, 0)) : value;
}

std::string advance(Writer& out, const std::string& pointer, DType element, const Vector& by) {
  if (by.constant && by.constant->bits == 0) return pointer;
  return out.named("getelementptr {}, ptr {}, {}", type_name(in_memory(element), 1), pointer,
                   typed(by));
}

/// The address of a lane of the vector, given its row's.
std::string lane_address(Writer& out, const Strided& place, const std::string& row, int lane) {
  const int index = place.first_lane + lane;
  const Vector distance = place.stride.constant || index == 0
                              ? integer(place.stride.constant.value_or(Scalar()).as_int() * index)
                              : out.binary("mul", place.stride, integer(index));
  return advance(out, row, place.element, distance);
}

Vector plain_load(Writer& out, const std::string& pointer, DType element, int lanes) {
  return out.value(in_memory(element), lanes, "load {}, ptr {}, align 1",
                   type_name(in_memory(element), lanes), pointer);
}

Vector concatenated(Writer& out, std::span<const Vector> pieces) {
  if (pieces.size() == 1) return pieces.front();
  const Vector front = concatenated(out, pieces.first(pieces.size() / 2));
  const Vector back = concatenated(out, pieces.last(pieces.size() / 2));
  std::vector<int> all(front.lanes + back.lanes);
  std::iota(all.begin(), all.end(), 0);
  return out.shuffle(front, back, all);
}

constexpr int kSide = tile::kTransposedSteps;

/// Four vectors, side by side, make a row of squares. Each is transposed in its place.
std::vector<Vector> transposed_squares(Writer& out, const std::vector<Vector>& rows) {
  const int width = rows.front().lanes;
  const auto in_each_square = [&](const Vector& a, const Vector& b, std::array<int, kSide> picks) {
    std::vector<int> lanes(width);
    for (int lane = 0; lane < width; ++lane) {
      const int pick = picks[lane % kSide];
      lanes[lane] = (pick < kSide ? pick : width + pick - kSide) + lane / kSide * kSide;
    }
    return out.shuffle(a, b, lanes);
  };
  std::vector<Vector> columns;
  for (const std::array<int, kSide> half : {std::array{0, 4, 1, 5}, std::array{2, 6, 3, 7}}) {
    const Vector upper = in_each_square(rows[0], rows[1], half);
    const Vector lower = in_each_square(rows[2], rows[3], half);
    columns.push_back(in_each_square(upper, lower, {0, 1, 4, 5}));
    columns.push_back(in_each_square(upper, lower, {2, 3, 6, 7}));
  }
  return columns;
}

/// Which of these lanes of the row are valid.
Vector validity(Writer& out, const Strided& place, const Vector& indices) {
  const auto bound = [&](const Vector& value) {
    return out.splat(value.constant ? constant(value.constant->cast(indices.element), 1)
                                    : out.convert("trunc", value, indices.element),
                     indices.lanes);
  };
  Vector valid = out.compare("icmp slt", indices, bound(place.end.value()));
  if (!place.start || place.start->name == "0") return valid;
  return out.binary("and", valid, out.compare("icmp sge", indices, bound(*place.start)));
}

/// The lane's address if it is valid, else `spare`. Nothing branches.
std::string guarded_address(Writer& out, const Strided& place, const std::string& row, int lane,
                            const char* spare) {
  std::string pointer = lane_address(out, place, row, lane);
  if (!place.end) return pointer;
  return out.named("select {}, ptr {}, ptr {}",
                   typed(validity(out, place, integer(place.first_lane + lane))), pointer, spare);
}

bool can_mask(const Machine& machine, DType element) {
  return size_of(element) >= 4 || machine.masks_small_elements();
}

Vector masked_load(Writer& out, const std::string& pointer, DType element, const Vector& mask) {
  const std::string type = type_name(in_memory(element), mask.lanes);
  const std::string name =
      fmt::format("llvm.masked.load.{}.p0", type_suffix(in_memory(element), mask.lanes));
  out.declare(fmt::format("declare {0} @{1}(ptr, i32, {2}, {0})", type, name, type_name(mask)));
  return out.value(in_memory(element), mask.lanes,
                   "call {0} @{1}(ptr {2}, i32 1, {3}, {0} zeroinitializer)", type, name, pointer,
                   typed(mask));
}

void masked_store(Writer& out, const std::string& pointer, const Vector& value,
                  const Vector& mask) {
  const std::string name =
      fmt::format("llvm.masked.store.{}.p0", type_suffix(value.element, value.lanes));
  out.declare(
      fmt::format("declare void @{}({}, ptr, i32, {})", name, type_name(value), type_name(mask)));
  out.line("call void @{}({}, ptr {}, i32 1, {})", name, typed(value), pointer, typed(mask));
}

/// Loads the span from the first lane to the last as whole vectors, and picks the lanes from them.
Vector shuffled_load(Writer& out, const Strided& place, const std::string& row, int stride) {
  const int lanes = place.lanes;
  const int lowest = std::min(0, (lanes - 1) * stride);
  const int last_start = lowest + (lanes - 1) * (std::abs(stride) - 1);
  Vector result;
  for (int part = 0; part < std::abs(stride); ++part) {
    const int start = std::min(lowest + part * lanes, last_start);
    const std::string pointer =
        advance(out, row, place.element, integer(place.first_lane * stride + start));
    std::vector<int> picks(lanes);
    std::vector<std::string> owners;  // The lane that wants each loaded element, or one past all.
    for (int lane = 0; lane < lanes; ++lane) {
      const int source = lane * stride - start;
      picks[lane] = source >= 0 && source < lanes ? lanes + source : lane;
      const bool is_wanted = (start + lane) % stride == 0;
      owners.push_back(fmt::format(
          "i32 {}", is_wanted ? place.first_lane + (start + lane) / stride : INT32_MAX));
    }
    const Vector indices{DType::Int32, lanes, fmt::format("<{}>", fmt::join(owners, ", "))};
    const Vector loaded =
        place.end ? masked_load(out, pointer, place.element, validity(out, place, indices))
                  : plain_load(out, pointer, place.element, lanes);
    result = stride == 1 ? loaded : out.shuffle(part == 0 ? loaded : result, loaded, picks);
  }
  return result;
}

}  // namespace

Vector write_opaque_zero(Writer& out) { return plain_load(out, "@zeros", DType::Int64, 1); }

void write_spare_memory(Writer& out) {
  out.declare(fmt::format("@zeros = private constant [{} x i8] zeroinitializer, align 64",
                          tile::kZeroBytes));
  out.line("%discard = alloca i64");
}

Vector write_load(Writer& out, const Machine& machine, const Strided& place) {
  const std::string row = advance(out, place.buffer, place.element, place.offset);
  const std::int64_t stride = place.stride.constant ? place.stride.constant->as_int() : 0;
  if (place.lanes > 1 && stride != 0 && stride >= -1 && stride <= tile::kMostShuffledStride &&
      (!place.end || can_mask(machine, place.element))) {
    return from_memory(out, shuffled_load(out, place, row, static_cast<int>(stride)),
                       place.element);
  }
  std::vector<Vector> lanes;
  lanes.reserve(place.lanes);
  for (int lane = 0; lane < place.lanes; ++lane) {
    lanes.push_back(
        plain_load(out, guarded_address(out, place, row, lane, "@zeros"), place.element, 1));
  }
  return from_memory(out, out.from_lanes(lanes), place.element);
}

// Vector r has the pieces of lanes r, r + 4 and so on, which leaves squares of 4 x 4 to transpose.
std::vector<Vector> write_transposed_load(Writer& out, const Strided& place) {
  const std::string row = advance(out, place.buffer, place.element, place.offset);
  std::vector<Vector> squares;
  for (int first = 0; first < kSide; ++first) {
    std::vector<Vector> pieces;
    for (int lane = first; lane < place.lanes; lane += kSide)
      pieces.push_back(plain_load(out, lane_address(out, place, row, lane), place.element, kSide));
    squares.push_back(concatenated(out, pieces));
  }
  return mapped(transposed_squares(out, squares),
                [&](const Vector& step) { return from_memory(out, step, place.element); });
}

void write_transposed_store(Writer& out, const Strided& place, std::span<const Vector> steps) {
  const std::string row = advance(out, place.buffer, place.element, place.offset);
  const std::vector<Vector> squares =
      transposed_squares(out, mapped(steps, [&](const Vector& step) {
                           return out.convert("zext", step, in_memory(step.element));
                         }));
  for (int lane = 0; lane < place.lanes; ++lane) {
    std::array<int, kSide> piece{};
    std::iota(piece.begin(), piece.end(), lane / kSide * kSide);
    const Vector& square = squares[lane % kSide];
    const Vector value = out.shuffle(square, square, piece);
    out.line("store {}, ptr {}, align 1", typed(value), lane_address(out, place, row, lane));
  }
}

void write_store(Writer& out, const Machine& machine, const Strided& place, const Vector& value) {
  const Vector stored = out.convert("zext", value, in_memory(value.element));
  const std::string row = advance(out, place.buffer, place.element, place.offset);
  const auto lane_by_lane = [&] {
    for (int lane = 0; lane < place.lanes; ++lane) {
      const Vector element = out.lane(stored, lane);
      out.line("store {}, ptr {}, align 1", typed(element),
               guarded_address(out, place, row, lane, "%discard"));
    }
  };
  if (place.stride.name != "1") return lane_by_lane();
  const std::string pointer = lane_address(out, place, row, 0);
  const auto whole = [&] { out.line("store {}, ptr {}, align 1", typed(stored), pointer); };
  if (!place.end) return whole();

  // Some processors take many times as long for a store with a mask, even a full one.
  const Vector is_full = validity(out, place, integer(place.first_lane + place.lanes - 1));
  out.branch(is_full, whole, [&] {
    if (place.lanes == 1 || !can_mask(machine, place.element)) return lane_by_lane();
    masked_store(out, pointer, stored,
                 validity(out, place, sequence(DType::Int32, place.lanes, place.first_lane)));
  });
}

void write_store_past_cache(Writer& out, const Strided& place, std::span<const Vector> vectors,
                            const Vector& wish) {
  const std::string row = advance(out, place.buffer, place.element, place.offset);
  const auto store_all = [&](const std::string& how) {
    for (int i = 0; i < length(vectors); ++i) {
      out.line("store {}, ptr {}, {}",
               typed(out.convert("zext", vectors[i], in_memory(place.element))),
               lane_address(out, place, row, i * place.lanes), how);
    }
  };
  // The instruction needs an aligned address, and takes no less than this.
  constexpr int kLeastBytes = 16;
  const int bytes = place.lanes * size_of(place.element);
  if (bytes < kLeastBytes) return store_all("align 1");
  const Vector address = out.value(DType::Int64, 1, "ptrtoint ptr {} to i64", row);
  const Vector misfit = out.binary("and", address, integer(bytes - 1));
  out.branch(
      out.compare("icmp ult", misfit, wish),
      [&] { store_all(fmt::format("align {}, !nontemporal !{{i32 1}}", bytes)); },
      [&] { store_all("align 1"); });
}

void write_store_fence(Writer& out, const Machine& machine) {
  if (machine.is_arm()) return out.line("fence release");
  out.declare("declare void @llvm.x86.sse.sfence()");
  out.line("call void @llvm.x86.sse.sfence()");
}

Vector write_gather(Writer& out, const std::string& buffer, DType element, const Vector& offsets,
                    const std::optional<Vector>& mask) {
  std::vector<Vector> lanes;
  lanes.reserve(offsets.lanes);
  for (int lane = 0; lane < offsets.lanes; ++lane) {
    std::string pointer = advance(out, buffer, element, out.lane(offsets, lane));
    if (mask)
      pointer = out.named("select {}, ptr {}, ptr @zeros", typed(out.lane(*mask, lane)), pointer);
    lanes.push_back(plain_load(out, pointer, element, 1));
  }
  return from_memory(out, out.from_lanes(lanes), element);
}

Vector write_distance(Writer& out, const std::string& from, const std::string& to, DType element) {
  const auto address = [&](const std::string& pointer) {
    return out.value(DType::Int64, 1, "ptrtoint ptr {} to i64", pointer);
  };
  const Vector bytes = out.binary("sub", address(to), address(from));
  const int size = size_of(element);
  return out.binary("ashr", out.binary("add", bytes, integer(size - 1)),
                    integer(std::countr_zero<unsigned>(size)));
}

void write_prefetch(Writer& out, const std::string& buffer, DType element, const Vector& offset) {
  out.declare("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)");
  out.line("call void @llvm.prefetch.p0(ptr {}, i32 0, i32 3, i32 1)",
           advance(out, buffer, element, offset));
}

}  // namespace tilefold::cpu
