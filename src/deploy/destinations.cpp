#include "deploy/destinations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold {
namespace {

std::uintptr_t start_of(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data());
}

bool overlap(const Tensor& a, const Tensor& b) {
  return std::max(start_of(a), start_of(b)) <
         std::min(start_of(a) + a.bytes(), start_of(b) + b.bytes());
}

void check_fit(const Tensor& tensor, const Port& output, std::span<const std::int64_t> dims) {
  if (tensor.type() != output.type) {
    fail("the array for output {:?} must be {}, but is {}", output.name, name(output.type),
         name(tensor.type()));
  }
  if (const auto shape = evaluate(output.shape, dims); tensor.shape() != shape) {
    fail("the array for output {:?} must have shape [{}], but has shape [{}]", output.name,
         fmt::join(shape, ", "), fmt::join(tensor.shape(), ", "));
  }
  if (tensor.count() == 0) return;
  if (tensor.data() == nullptr) {
    fail("the array for output {:?} has no elements: its data pointer is null", output.name);
  }
  if (!is_aligned(tensor)) {
    fail("the array for output {:?} must be aligned to {} bytes, but is not", output.name,
         size_of(tensor.type()));
  }
}

}  // namespace

bool is_aligned(const Tensor& tensor) {
  // A device's runtime makes its own copy.
  return tensor.cuda() || (start_of(tensor) & (size_of(tensor.type()) - 1U)) == 0;
}

void check_destinations(std::span<const Tensor* const> out, const Dispatch& call,
                        Arguments arguments, std::span<const std::string> input_names) {
  const std::vector<Port>& outputs = call.signature->outputs;
  for (int i = 0; i < length(out); ++i) {
    if (out[i] == nullptr) continue;
    if (call.signature->deposited.contains(i))
      fail("output {:?} cannot be given an array: its shape depends on data", outputs[i].name);
    check_fit(*out[i], outputs[i], call.dims);
    for (int other = 0; other < length(arguments.tensors); ++other) {
      if (!overlap(*out[i], arguments.tensors[other])) continue;
      fail("the array for output {:?} overlaps input {:?}", outputs[i].name,
           input_names[arguments.slots[other]]);
    }
    for (int other = 0; other < i; ++other) {
      if (out[other] == nullptr || !overlap(*out[i], *out[other])) continue;
      fail("the arrays for outputs {:?} and {:?} overlap", outputs[other].name, outputs[i].name);
    }
  }
}

}  // namespace tilefold
