#pragma once

// Vectors for code that is compiled once for each set of instructions. A file asks for AVX2 by
// defining TILEFOLD_AVX2 first. Only what stands between the two macros below is compiled for it,
// in a namespace of its own: a compiler flag would also reach the inline functions of other
// headers, and the linker might pick those copies for everyone.

#include <cstdint>
#include <cstring>

#ifdef TILEFOLD_AVX2
#include <immintrin.h>
#endif

// clang-format off
#ifndef TILEFOLD_AVX2
#define TILEFOLD_BEGIN_VECTOR_CODE namespace tilefold::routines::baseline {
#define TILEFOLD_END_VECTOR_CODE }
#elif defined(__clang__)
#define TILEFOLD_BEGIN_VECTOR_CODE namespace tilefold::routines::avx2 { \
  _Pragma("clang attribute push(__attribute__((target(\"avx2\"))), apply_to = function)")
#define TILEFOLD_END_VECTOR_CODE _Pragma("clang attribute pop") }
#else
#define TILEFOLD_BEGIN_VECTOR_CODE namespace tilefold::routines::avx2 { \
  _Pragma("GCC push_options") _Pragma("GCC target(\"avx2\")")
#define TILEFOLD_END_VECTOR_CODE _Pragma("GCC pop_options") }
#endif
// clang-format on

TILEFOLD_BEGIN_VECTOR_CODE

#ifdef TILEFOLD_AVX2
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <typename T>
using Vector [[gnu::vector_size(kVectorBytes)]] = T;

template <typename T>
constexpr std::int64_t kLanes = kVectorBytes / sizeof(T);

/// Reads memory of any type and alignment.
template <typename T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void write(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <typename T>
Vector<T> load(const T* from) {
  return read<Vector<T>>(from);
}

/// Asks for what a pass that is now at `at` will soon read. That need not exist.
inline void prefetch_ahead(const void* at) {
  constexpr std::uintptr_t kDistance = 3072;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not step outside its array.
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(at) + kDistance));
}

template <typename T>
Vector<T> splat(T value) {
  return value - Vector<T>{};
}

template <typename V>
V greater(V a, V b) {
  return a > b ? a : b;
}

template <typename V>
V lesser(V a, V b) {
  return a < b ? a : b;
}

template <typename V>
auto either_is_nan(V a, V b) {
  return (a != a) | (b != b);  // NOLINT(misc-redundant-expression)
}

template <typename T>
T greatest_lane(Vector<T> vector) {
  T result = vector[0];
#pragma GCC unroll 32
  for (int lane = 1; lane < kLanes<T>; ++lane) result = greater<T>(result, vector[lane]);
  return result;
}

/// Bit i is lane i of the result of a comparison.
template <typename Mask>
std::uint32_t lane_bits(Mask mask) {
  constexpr int kWidth = sizeof mask[0];
#ifdef TILEFOLD_AVX2
  const auto bytes = reinterpret_cast<__m256i>(mask);
  if (kWidth == 8) return _mm256_movemask_pd(_mm256_castsi256_pd(bytes));
  if (kWidth == 4) return _mm256_movemask_ps(_mm256_castsi256_ps(bytes));
  if (kWidth == 1) return _mm256_movemask_epi8(bytes);
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
#else
  std::uint32_t bits = 0;
#pragma GCC unroll 16
  for (int lane = 0; lane < kVectorBytes / kWidth; ++lane) bits |= mask[lane] & (1U << lane);
  return bits;
#endif
}

TILEFOLD_END_VECTOR_CODE
