#include "runtime/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

#include "shape/integers.h"
#include "support/containers.h"
#include "support/error.h"

namespace tilefold::runtime {
namespace {

enum class Side : std::uint8_t { None, Before, After };

Side guarded_side() {
  static const Side side = [] {
    const char* const name = std::getenv("TILEFOLD_GUARD_PAGES");  // NOLINT(concurrency-mt-unsafe)
    if (name == nullptr) return Side::None;
    return std::string_view(name) == "before" ? Side::Before : Side::After;
  }();
  return side;
}

class GuardedCopy {
 public:
  GuardedCopy(std::intptr_t original, std::int64_t bytes)
      : original_(pointer(original)), bytes_(bytes), inside_(round_up(bytes, getpagesize())) {
    mapping_ =
        mmap(nullptr, inside_ + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ensure(mapping_ != MAP_FAILED, "there is no room for guard pages");
    mprotect(pointer(address(mapping_) + kGuardBytes), inside_, PROT_READ | PROT_WRITE);
    if (bytes_ > 0) std::memcpy(pointer(start()), original_, bytes_);
  }
  GuardedCopy(const GuardedCopy&) = delete;
  GuardedCopy& operator=(const GuardedCopy&) = delete;
  ~GuardedCopy() { munmap(mapping_, inside_ + 2 * kGuardBytes); }

  std::intptr_t start() const {
    return address(mapping_) + kGuardBytes + (guarded_side() == Side::After ? inside_ - bytes_ : 0);
  }

  /// An input or a constant may be read-only.
  void write_back() const {
    if (bytes_ > 0 && std::memcmp(original_, pointer(start()), bytes_) != 0)
      std::memcpy(original_, pointer(start()), bytes_);
  }

 private:
  static constexpr std::int64_t kGuardBytes = std::int64_t{1} << 20U;  // a stray row may be far off

  void* original_;
  std::int64_t bytes_, inside_;
  void* mapping_;
};

}  // namespace

bool has_guard_pages() { return guarded_side() != Side::None; }

void behind_guard_pages(Launch launch, Bases bases, const std::function<void(const Launch&)>& run) {
  std::map<std::pair<std::intptr_t, std::int64_t>, GuardedCopy> copies;
  for (BoundPass& pass : launch.passes) {
    for (int k = 0; k < length(pass.buffers); ++k) {
      const std::pair extent{locate(pass.buffers[k], bases), pass.buffer_bytes[k]};
      pass.buffers[k].base = Address::kAbsolute;
      pass.buffers[k].offset =
          copies.try_emplace(extent, extent.first, extent.second).first->second.start();
    }
  }
  launch.threads = 1;
  run(launch);
  for (const auto& [extent, copy] : copies) copy.write_back();
}

}  // namespace tilefold::runtime
