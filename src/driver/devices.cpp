#include "driver/devices.h"

#include <charconv>

#include "backend/cpu/backend.h"
#include "backend/gpu/backend.h"
#include "support/error.h"

namespace tilefold {
namespace {

/// The number in "cuda" or "cuda:1", if `device` is of this kind.
std::optional<int> device_number(std::string_view device, std::string_view kind) {
  if (device == kind) return 0;
  if (!device.starts_with(std::string(kind) + ':')) return std::nullopt;
  int number = -1;
  const auto parsed = std::from_chars(device.begin() + kind.size() + 1, device.end(), number);
  return parsed.ptr == device.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace

std::shared_ptr<Backend> make_backend(const Options& options) {
  if (options.device == "cpu") return cpu::make_backend(cpu::host_machine(options.isa));
  if (const std::optional<int> number = device_number(options.device, "cuda"))
    return gpu::make_backend(gpu::kCuda, &gpu::cuda_device(*number));
  if (const std::optional<int> number = device_number(options.device, "opencl"))
    return gpu::make_backend(gpu::kOpenCl, &gpu::opencl_device(*number));
  fail(
      R"(device must be "cpu", "cuda" or "opencl", or one with a number as in "cuda:1", but is {:?})",
      options.device);
}

std::shared_ptr<Backend> backend_for(Level level, const std::shared_ptr<Backend>& own,
                                     const Options& options) {
  const std::shared_ptr<Backend> printer =
      level == Level::Llvm
          ? cpu::make_backend(cpu::host_machine(options.isa))
          : gpu::make_backend(level == Level::Cuda ? gpu::kCuda : gpu::kOpenCl, nullptr);
  return printer->language() == own->language() ? own : printer;
}

Tensor to_host(const Tensor& tensor) {
  const std::optional<CudaPlace>& place = tensor.cuda();
  if (!place) return tensor;
  return runtime::Queue{&gpu::cuda_device(place->device), place->stream}.on_host(tensor);
}

void wait_for(const CudaPlace& place) {
  try {
    gpu::cuda_device(place.device).wait(place.stream);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device is missing or has stopped
  }
}

Tensor on_stream(const Tensor& tensor, void* stream) {
  const auto [number, own] = tensor.cuda().value();
  if (stream == own) return tensor;
  gpu::Gpu& device = gpu::cuda_device(number);
  device.order(own, stream);
  return {tensor.type(), tensor.shape(), tensor.data(), device.hold_until_idle(tensor.owner()),
          CudaPlace{number, stream}};
}

}  // namespace tilefold
