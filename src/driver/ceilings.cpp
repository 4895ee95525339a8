#include "driver/ceilings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <tuple>

#include "backend/cpu/code_cache.h"
#include "support/clock.h"
#include "support/containers.h"
#include "support/memory.h"
#include "support/thread_pool.h"
#include "tile/builder.h"

namespace tilefold {
namespace {

using tile::Builder;
using tile::ValueId;

/// A thread that has just woken may share a core with its waker for some milliseconds.
constexpr double kSecondsOfTrials = 0.04;
/// Enough independent vectors to hide the latency of a multiply-add.
constexpr int kChains = 12;
constexpr std::int64_t kLeastBytes = 16 << 10;
// A thread's work in one trial, beside which starting it costs little.
constexpr std::int64_t kTrialBytes = 32 << 20;
constexpr std::int64_t kTrialSteps = 1 << 18;

int lanes_of(const cpu::Machine& machine) {
  return machine.target.vector_bytes / size_of(DType::Float32);
}

/// The next state, from the last one and a way to load the next elements.
using Update = std::function<ValueId(Builder&, ValueId state, const std::function<ValueId()>&)>;

/// A function that updates the vectors at the start of its buffer, going `sizes[0]` times over
/// `sizes[1]` elements.
tile::Function sweeps(const cpu::Machine& machine, const Update& update) {
  const tile::Type vectors{DType::Float32, 1, kChains * lanes_of(machine)};
  Builder builder(lanes_of(machine));
  const ValueId zero = builder.integer(0), one = builder.integer(1);
  const auto size = [&](int k) { return builder.parameter(tile::Parameter::Kind::Size, k); };
  const auto load = [&](ValueId at) { return builder.read(tile::Load{0}, vectors, {at, one}); };
  const auto step = [&](ValueId at, const tile::Values& state) {
    return tile::Values{update(builder, state[0], [&] { return load(at); })};
  };
  const auto sweep = [&](ValueId, const tile::Values& state) {
    return builder.loop(zero, size(1), vectors.lanes, state, step);
  };
  const tile::Values last = builder.loop(zero, size(0), 1, {load(zero)}, sweep);
  builder.write(tile::Store{0}, {last[0], zero, one});
  return std::move(builder).finish({DType::Float32});
}

/// Elements a second in the best of a few trials. Each thread sweeps `steps` steps of zeros of its
/// own, `repeats` times.
double rate(const cpu::Machine& machine, int threads, const Update& update, std::int64_t steps,
            std::int64_t repeats) {
  cpu::CodeCache code(machine);
  tile::Schedule schedule;
  schedule.leaders = {append(schedule.functions, sweeps(machine, update))};
  const runtime::Entry entry = code.compile(schedule, schedule.leaders).front();
  const std::int64_t elements = steps * kChains * lanes_of(machine);
  const std::shared_ptr<void> memory = allocate(threads * elements * sizeof(float));
  auto* const zeros = static_cast<float*>(memory.get());
  std::fill_n(zeros, threads * elements, 0.0F);

  const std::array sizes{repeats, elements};
  const auto run_share = [&](std::int64_t share, int) {
    void* const buffer = zeros + share * elements;
    entry(&buffer, sizes.data(), nullptr);
  };
  double best = std::numeric_limits<double>::infinity();
  for (double spent = 0; spent < kSecondsOfTrials;) {
    const double seconds = seconds_for([&] { parallel_for(threads, threads, run_share); });
    best = std::min(best, seconds);
    spent += seconds;
  }
  return static_cast<double>(threads * repeats * elements) / best;
}

/// Keeping the figures makes the floors of all profiles comparable.
double once(const cpu::Machine& machine, int threads, std::int64_t bytes,
            const std::function<double()>& measure) {
  static std::mutex mutex;
  static std::map<std::tuple<int, int, std::int64_t>, double> known;
  const std::scoped_lock lock(mutex);
  double& figure = known[{machine.target.vector_bytes, threads, bytes}];
  if (figure == 0) figure = measure();
  return figure;
}

}  // namespace

double bytes_per_second(const cpu::Machine& machine, int threads, std::int64_t bytes) {
  const std::int64_t past_caches =
      4 * std::max(machine.target.shared_cache_bytes, threads * machine.target.core_cache_bytes);
  const auto rounded = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::clamp(bytes, kLeastBytes, past_caches)));
  const Update add = [](Builder& builder, ValueId state, const auto& load) {
    return builder.apply(ScalarOp::Add, {state, load()});
  };
  return once(machine, threads, rounded, [&] {
    const std::int64_t share = std::max(rounded / threads, kLeastBytes);
    return sizeof(float) * rate(machine, threads, add,
                                share / (kChains * machine.target.vector_bytes),
                                std::max<std::int64_t>(1, kTrialBytes / share));
  });
}

double multiply_adds_per_second(const cpu::Machine& machine, int threads) {
  const Update multiply_add = [](Builder& builder, ValueId state, const auto&) {
    const ValueId half = builder.constant(Scalar::from_double(DType::Float32, 0.5));
    return builder.apply(ScalarOp::Fma, {state, half, half});
  };
  constexpr std::int64_t kSteps = 256;
  return once(machine, threads, 0,
              [&] { return rate(machine, threads, multiply_add, kSteps, kTrialSteps / kSteps); });
}

}  // namespace tilefold
