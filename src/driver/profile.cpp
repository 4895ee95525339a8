#include "driver/profile.h"

#include <limits>
#include <unordered_map>
#include <utility>

#include "driver/ceilings.h"
#include "driver/steps.h"
#include "fuse/traffic.h"
#include "support/clock.h"
#include "support/containers.h"

namespace tilefold {
namespace {

constexpr int kMostCalls = 200;
constexpr double kSecondsOfCalls = 0.25;

/// Each step of a product counts, whatever its reducer. One in 64 bits counts as two.
Size multiply_adds(const structured::Nest& nest) {
  const std::vector<fuse::AxisSet> varies = fuse::dependence(nest);
  const auto is_multiply_add = [&](fuse::NodeId id) {
    const structured::Node& node = nest.body[id];
    const auto* reducer = std::get_if<structured::Reducer>(&node.op);
    if (reducer == nullptr) return !operands_of(nest.body, id, ScalarOp::Fma).empty();
    return fuse::is_contraction(nest) ||
           (reducer->kind == structured::Reducer::Kind::Sum &&
            !operands_of(nest.body, node.operands.front(), ScalarOp::Mul).empty());
  };
  Size count = 0;
  for (fuse::NodeId id = 0; id < nest.body.size(); ++id) {
    if (!is_multiply_add(id)) continue;
    const structured::NodeIds& operands = nest.body[id].operands;
    const int weight = size_of(nest.body[operands.front()].type) == 8 ? 2 : 1;
    count = count + fuse::volume(nest, varies[id] | varies[operands.front()]) * weight;
  }
  return count;
}

Size multiply_adds(const fuse::Step& step) {
  Size count = 0;
  if (const auto* kernel = std::get_if<fuse::Kernel>(&step)) {
    for (const fuse::Stage& stage : kernel->stages) count = count + multiply_adds(stage.nest);
  }
  return count;
}

/// Follows the steps of a plan through calls.
class Profiler {
 public:
  Profiler(const Executable& executable, int threads)
      : backend_(executable.backend()), threads_(threads) {
    follow(executable.kernels(), executable.schedule().notes, executable.plan(), nullptr);
  }

  /// Adds one run's work. Within a loop, sizes may differ from run to run.
  void count(const runtime::Step& planned, runtime::Dims dims) {
    Followed& step = steps_.at(&planned);
    const std::int64_t bytes = evaluate(step.bytes, dims);
    const auto products = static_cast<double>(evaluate(step.multiply_adds, dims));
    StepProfile& all = step.profile;
    ++all.runs;
    all.bytes += bytes;
    all.multiply_adds += products;
    if (bytes > 0) all.memory_seconds += bytes / bytes_per_second(backend_, threads_, bytes);
    if (products > 0)
      all.arithmetic_seconds += products / multiply_adds_per_second(backend_, threads_);
  }

  void add_time(const runtime::Step& planned, double seconds) {
    Followed& step = steps_.at(&planned);
    step.seconds += seconds;
    if (step.control != nullptr) step.control->seconds -= seconds;
  }

  void end_call() {
    for (auto& [planned, step] : steps_)
      step.profile.seconds = std::clamp(std::exchange(step.seconds, 0), 0.0, step.profile.seconds);
    ++calls_;
  }

  int calls() const { return calls_; }

  Profile result() const {
    Profile profile{threads_, calls_};
    for (const auto& [planned, step] : steps_) profile.steps[step.fused] = step.profile;
    return profile;
  }

 private:
  struct Followed {
    const fuse::Step* fused = nullptr;
    Followed* control = nullptr;  ///< the branch or loop that it is in
    Size bytes, multiply_adds;
    double seconds = 0;  ///< in the current call
    StepProfile profile{.seconds = std::numeric_limits<double>::infinity()};
  };

  void follow(const fuse::Kernels& kernels, const tile::Notes& notes, const runtime::Plan& plan,
              Followed* control) {
    for (int index = 0; index < length(kernels.steps); ++index) {
      const fuse::Step& step = kernels.steps[index];
      if (is_setup(kernels, step)) continue;
      Followed& followed = steps_[&plan.steps[notes.places[index]]];
      followed = {&step, control, fuse::bytes_moved(kernels, step), multiply_adds(step)};
      if (const auto* inner = std::get_if<structured::Control>(&step)) {
        for (const int id : inner->bodies)
          follow(kernels.bodies[id], notes.bodies[id], plan.bodies[id], &followed);
      }
    }
  }

  Backend& backend_;
  int threads_;
  int calls_ = 0;
  std::unordered_map<const runtime::Step*, Followed> steps_;
};

}  // namespace

Profile take_profile(const Executable& executable, std::span<const Tensor> inputs,
                     std::span<const std::int64_t> dims, int threads) {
  Profiler profiler(executable, threads);
  const auto call = [&](const runtime::Observer& observer) {
    executable.run(inputs, dims, threads, {}, &observer);
  };
  // The first call compiles and meets cold caches, so its times are of no use.
  call([&](const runtime::Step& step, runtime::Dims at, double) { profiler.count(step, at); });
  for (double spent = 0; spent < kSecondsOfCalls && profiler.calls() < kMostCalls;) {
    spent += seconds_for([&] {
      call([&](const runtime::Step& step, runtime::Dims, double seconds) {
        profiler.add_time(step, seconds);
      });
    });
    profiler.end_call();
  }
  return profiler.result();
}

}  // namespace tilefold
