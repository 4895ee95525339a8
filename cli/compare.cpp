#include "compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/scalar.h"

namespace tilefold::cli {
namespace {

double default_tolerance(DType type) {
  switch (type) {
    case DType::BFloat16: return 5e-2;
    case DType::Float16: return 1e-2;
    case DType::Float64: return 1e-9;
    default: return 1e-4;
  }
}

Scalar element(const Tensor& tensor, std::int64_t index) {
  return Scalar::read(tensor.type(), tensor.data(), index);
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const double value = element(tensor, i).as_double();
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// Infinite for a difference that no rounding explains.
double distance(Scalar a, Scalar b) {
  const double x = a.as_double(), y = b.as_double();
  if (a == b || (std::isnan(x) && std::isnan(y))) return 0;
  const bool measurable = is_float(a.type) && std::isfinite(x) && std::isfinite(y);
  return measurable ? std::abs(x - y) : std::numeric_limits<double>::infinity();
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {false, fmt::format("differs: the evaluator gives {}[{}]", name(expected.type()),
                               fmt::join(expected.shape(), ", "))};
  }
  const double allowed =
      tolerance.value_or(default_tolerance(expected.type())) * largest_finite(expected);
  double largest = 0;
  std::int64_t worst = 0, wrong = 0;
  for (std::int64_t i = 0; i < expected.count(); ++i) {
    const double difference = distance(element(actual, i), element(expected, i));
    if (difference > allowed) ++wrong;
    if (difference > largest) {
      largest = difference;
      worst = i;
    }
  }
  if (largest == 0) return {true, "agrees exactly"};
  if (wrong == 0) return {true, fmt::format("agrees to {:.2g}", largest)};
  return {false,
          fmt::format("differs in {} of {} elements: number {} is {}, but the evaluator gives {}",
                      wrong, expected.count(), worst, to_string(element(actual, worst)),
                      to_string(element(expected, worst)))};
}

}  // namespace tilefold::cli
