#include "deploy/saved_model.h"

#include <utility>

#include "deploy/image.h"
#include "support/containers.h"

namespace tilefold {
namespace {

bool has_feature(const std::string& feature) {
#ifdef __x86_64__
  __builtin_cpu_init();  // A model may be opened by a constructor that runs before main.
  if (feature == "AVX2") return __builtin_cpu_supports("x86-64-v3");
  if (feature == "AVX-512") return __builtin_cpu_supports("x86-64-v4");
  if (feature == "AVX-VNNI") return __builtin_cpu_supports("avxvnni");
  return feature == "AVX-512 VNNI" && __builtin_cpu_supports("avx512vnni");
#else
  return feature == "NEON";
#endif
}

/// Beside the library, or else beside what it is a link to.
std::filesystem::path find_beside(const std::filesystem::path& library, const std::string& name) {
  std::error_code unknown;
  const bool is_elsewhere = !exists(library.parent_path() / name, unknown);
  return (is_elsewhere ? weakly_canonical(library, unknown) : library).parent_path() / name;
}

Bytes map_weights(const std::filesystem::path& path) {
  try {
    Bytes weights = map_file(path);
    if (!weights.view.starts_with(kWeightsMark)) fail("the file of weights is damaged");
    weights.view.remove_prefix(kWeightsMark.size());
    return weights;
  } catch (const Error& error) {
    fail("its weights are in {}: {}", path.string(), error.what());
  }
}

class SavedModel final : public Callable {
 public:
  SavedModel(const Library& library, const std::string& file, std::shared_ptr<const void> owner,
             const LoadOptions& options)
      : Callable(file, usable_threads(options.threads)), owner_(std::move(owner)) {
    image_ = decode_image({library.image, library.image_bytes}, [&](const std::string& name) {
      if (!name.empty())
        return map_weights(options.weights.empty() ? find_beside(file, name) : options.weights);
      if (!options.weights.empty()) fail("it holds its weights, so it takes no file of them");
      return Bytes{{library.weights, library.weights_bytes}};
    });
    for (const std::string& feature : image_.features) {
      if (!has_feature(feature))
        fail("the model was compiled for a processor with {}, which this one lacks", feature);
    }
    set_interface({.inputs = image_.inputs,
                   .outputs = image_.outputs,
                   .input_names = mapped(image_.inputs, [](const auto& in) { return in.name; })});
    for (int rung = 0; rung < kRungs; ++rung) {
      std::optional<Image::Program>& program = image_.ladder[rung].program;
      if (!program) continue;
      const auto resolve = [code = library.functions,
                            &places = program->functions](const std::vector<int>& ids) {
        return mapped(ids, [&](int id) { return code[places[id]]; });
      };
      runners_[rung].emplace(std::move(program->plan), resolve, options.poll, derived_, nullptr);
    }
    // No usual call waits for the weights to be packed.
    const auto usual =
        std::ranges::find(runners_, true, &std::optional<runtime::Runner>::has_value);
    (*usual)->set_up(threads());
  }

 private:
  Dispatch dispatch(Arguments arguments) const override {
    Dispatch call{.inputs = arguments.tensors};
    for (std::optional<int> rung = 0; rung;) {
      const auto& [program, refusal] = image_.ladder[*rung];
      if (!refusal.empty()) throw Error(refusal);
      rung = program ? try_rung(program->signature, *runners_[*rung], call) : *rung + 1;
    }
    return call;
  }

  std::shared_ptr<const void> owner_;
  Image image_;  ///< The runners have taken its plans.
  runtime::DerivedBuffers derived_;
  mutable std::array<std::optional<runtime::Runner>, kRungs> runners_;
};

}  // namespace

std::shared_ptr<const Callable> open_saved(const Library& library, const std::string& file,
                                           std::shared_ptr<const void> owner,
                                           const LoadOptions& options) {
  return guarded(
      file, [&] { return std::make_shared<SavedModel>(library, file, std::move(owner), options); });
}

}  // namespace tilefold
