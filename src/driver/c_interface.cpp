// The part of tilefold/c.h that a saved model does not carry with it.

#include "deploy/c_model.h"
#include "driver/compiled_model.h"

namespace tilefold {
namespace {

Options read_compile_options(const char* const* strings) {
  Options options;
  for (const Setting& setting : read_settings(strings)) {
    const auto& [name, value] = setting;
    if (name == "threads") {
      options.threads = setting.integer();
    } else if (name == "output") {
      options.outputs.push_back(value);
    } else if (name == "assume") {
      options.assume.push_back(value);
    } else if (name == "assume_finite") {
      options.assume_finite = setting.flag();
    } else if (name == "precompile") {
      options.precompile = setting.flag();
    } else if (name == "isa") {
      options.isa = value;
    } else if (name == "entry") {
      options.entry = value;
    } else if (name == "device") {
      options.device = value;
    } else {
      setting.refuse("threads, output, assume, assume_finite, precompile, isa, entry and device");
    }
  }
  return options;
}

std::filesystem::path path_from_c(const char* path) {
  if (path == nullptr) fail("the path is null");
  return path;
}

}  // namespace

extern "C" const char* tilefold_compile(const char* path, const char* const* options,
                                        tilefold_model** model) {
  return give_to_c(model, [&] {
    return ModelAccess::of(compile(path_from_c(path), read_compile_options(options)));
  });
}

extern "C" const char* tilefold_load(const char* path, const char* const* options,
                                     tilefold_model** model) {
  return give_to_c(
      model, [&] { return ModelAccess::of(load(path_from_c(path), read_load_options(options))); });
}

}  // namespace tilefold
