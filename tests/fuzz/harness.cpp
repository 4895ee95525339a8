#include "harness.h"

#include <sys/time.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "graph/lower.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/scalar.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

// A file may ask for a tensor of any size. That memory stays untouched, but not under a sanitizer.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=1024";
}

namespace tilefold::fuzz {
namespace {

constexpr int kMostCpuSeconds = 10;
constexpr std::int64_t kMostMadeUpElements = 256;

/// libFuzzer's own limit is on the wall's clock, which a busy machine sets off.
void limit_cpu_time() {
  std::signal(SIGPROF, [](int) { std::abort(); });
  const itimerval timer{.it_value = {kMostCpuSeconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void try_allowing_errors(std::string_view bytes) {
  constexpr std::string_view kInternal = "internal error";
  try {
    try_input(bytes);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    // One that was given its place in the model is no longer of that class. But errors quote
    // the input, and the fuzzer learns these words.
    const auto says_so = [&](std::string_view text) {
      return text.find(kInternal) != std::string_view::npos;
    };
    ensure(!says_so(error.what()) || says_so(bytes), error.what());
  }
}

Tensor made_up(DType type, const std::vector<std::int64_t>& shape, Random& random) {
  if (Tensor(type, shape, nullptr).count() > kMostMadeUpElements) fail("too large to make up");
  const Tensor tensor(type, shape);
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Scalar element = is_float(type) ? Scalar::from_double(type, random.real())
                                          : Scalar::from_int(type, random.integer());
    element.write(tensor.data(), i);
  }
  return tensor;
}

/// Fixes more of the inputs, as a call would.
void fix_inputs(const formats::Model& model, const graph::NeedsSpecialization& needs,
                formats::ImportOptions& options, Random& random) {
  const auto fixed = [&] {
    return options.fixed_contents.size() + options.fixed_shapes.size() + options.ranks.size();
  };
  const std::size_t before = fixed();
  for (const formats::Declaration& input : model.inputs) {
    const bool needs_contents = contains(needs.contents, input.name);
    if (!needs_contents && !contains(needs.shapes, input.name)) continue;
    if (!input.shape && options.ranks.emplace(input.name, random.below(5)).second) continue;
    const std::vector<std::int64_t> shape = mapped(
        input.shape ? *input.shape : std::vector<formats::Dimension>(options.ranks[input.name]),
        [&](const formats::Dimension& axis) { return axis.size.value_or(random.below(5)); });
    const auto& kept = options.fixed_shapes.emplace(input.name, shape).first->second;
    if (needs_contents)
      options.fixed_contents.emplace(input.name, made_up(*input.type, kept, random));
  }
  ensure(fixed() > before, "a graph asks to be specialised, but on nothing new");
}

}  // namespace

void lower_model(const formats::Model& model, std::size_t seed) {
  Random random(seed);
  formats::ImportOptions options{.needed = static_cast<Confidence>(seed % 4)};
  while (true) {
    try {
      graph::Graph graph = formats::import(model, options);
      graph::prune(graph);
      graph::verify(graph);
      return structured::verify(graph::lower(graph));
    } catch (const graph::NeedsSpecialization& needs) {
      fix_inputs(model, needs, options, random);
    }
  }
}

const std::filesystem::path& private_folder() {
  static const struct Folder {
    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "tilefold-fuzz-XXXXXX";
      ensure(mkdtemp(name.data()) != nullptr, "no folder could be made");
      path = name;
    }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path;
  } folder;
  return folder.path;
}

std::int64_t Random::integer() {
  if (!one_in(3)) return static_cast<std::int64_t>(below(one_in(4) ? 36 : 8)) - 2;
  const int bits = pick(std::array{7, 8, 15, 16, 20, 31, 32, 40, 62, 63, 63});
  const std::uint64_t edge = (std::uint64_t{1} << bits) + below(3) - 1;
  return static_cast<std::int64_t>(one_in(3) ? -edge : edge);
}

double Random::real() {
  if (one_in(2)) return static_cast<double>(integer());
  const double size = pick(std::to_array<double>({0, 1e-40, 1e-9, 0.3, 1.5, 3e38, INFINITY, NAN}));
  return one_in(4) ? -size : size;
}

void mutate_bytes(std::string& bytes) {
  constexpr std::size_t kGrowth = 32;
  const std::size_t size = bytes.size();
  bytes.resize(size + kGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

std::size_t hand_back(std::string_view bytes, std::uint8_t* into, std::size_t room) {
  return bytes.copy(reinterpret_cast<char*>(into), room);
}

}  // namespace tilefold::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilefold::fuzz;
  limit_cpu_time();
  try_allowing_errors(as_text(data, size));
  return 0;
}
