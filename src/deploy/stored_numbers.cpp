// An image stores an enumerator, and the kind of a variant, by its number. So new ones go last.

#include <type_traits>

#include "deploy/image.h"

namespace tilefold {
namespace {

template <typename... Enumerators>
constexpr bool count_from_zero(Enumerators... each) {
  int next = 0;
  return ((static_cast<int>(each) == next++) && ...);
}

static_assert([] {
  using enum DType;
  return count_from_zero(Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16,
                         BFloat16, Float32, Float64);
}());
static_assert([] {
  using enum runtime::Buffer::Home;
  return count_from_zero(Input, Output, Constant, Derived, Arena, Scratch, Chunks, Workspace);
}());
static_assert([] {
  using enum Factor::Op;
  return count_from_zero(Symbol, FloorDiv, ExactDiv, Min, Max, Broadcast);
}());
static_assert([] {
  using enum Scatter::Kind;
  return count_from_zero(Replace, Add, Mul, Min, Max);
}());
static_assert([] {
  using enum DepotAccess::Kind;
  return count_from_zero(Put, Stack, Extent, Get, Take);
}());
static_assert(count_from_zero(Confidence::Plausible, Confidence::Likely, Confidence::NearlyCertain,
                              Confidence::Certain));
static_assert(count_from_zero(Relation::Equal, Relation::AtMost, Relation::Broadcastable,
                              Relation::Divisible));
static_assert(count_from_zero(Symbol::Kind::Dim));
static_assert(count_from_zero(Flow::If, Flow::Loop, Flow::For, Flow::With));
static_assert(count_from_zero(Scan::Kind::Sum, Scan::Kind::Product));

static_assert(std::is_same_v<Routine, std::variant<TopK, Scan, Scatter, CheckIndices, NonZero,
                                                   RankRows, Suppress, DepotAccess>>);
static_assert(
    std::is_same_v<runtime::Step, std::variant<runtime::Kernel, runtime::Call, runtime::Control>>);
static_assert(std::is_same_v<Dimension, std::variant<std::int64_t, std::string>>);

}  // namespace
}  // namespace tilefold
