#include "driver/saving/save.h"

#include <strings.h>

#include <algorithm>
#include <list>

#include "backend/cpu/library_object.h"
#include "deploy/saved_model.h"
#include "driver/saving/header.h"
#include "driver/saving/linker.h"
#include "driver/saving/whole_model.h"
#include "support/containers.h"

namespace tilefold {
namespace {

// Code reaches no further than 2 GiB, and LLVM holds a few copies of what it writes.
constexpr std::size_t kMostWeightsInside = std::size_t{1} << 30U;

struct File {
  std::filesystem::path path;
  std::vector<std::string_view> parts;
};

bool ends_in(const std::filesystem::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

std::filesystem::path with_extension(std::filesystem::path path, const char* extension) {
  return path.replace_extension(extension);
}

/// The user named only the library, and may have other files where those beside it go.
void check_is_ours(const std::filesystem::path& path, std::string_view start) {
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) return;
  if (!map_file(path).view.starts_with(start))
    fail("{} would be overwritten, but tilefold did not write it", path.string());
}

/// None appears until all have been written.
void write_together(const std::vector<File>& files) {
  std::list<DraftFile> drafts;
  for (const auto& [path, parts] : files) {
    try {
      drafts.emplace_back(path, parts);
    } catch (const Error& error) {
      fail("cannot write {}: {}", path.string(), error.what());
    }
  }
  for (const DraftFile& draft : drafts) draft.commit();
}

std::size_t total_size(std::span<const std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  return size;
}

}  // namespace

std::vector<std::filesystem::path> save_library(const CompiledModel& model,
                                                std::filesystem::path path,
                                                const SaveOptions& options) {
  const Options& compiled_with = model.source().options;
  if (!ends_in(path, ".so") && !ends_in(path, ".o"))
    fail("the path must end in .so or .o, but is {}", path.string());
  if (compiled_with.device != "cpu")
    fail("a library runs on a processor, but the model's device is {:?}", compiled_with.device);
  const cpu::Machine machine = options.target.empty()
                                   ? cpu::portable_host_machine(compiled_with.isa)
                                   : cpu::generic_machine(options.target);
  if (machine.is_arm() && !ends_in(path, ".o")) path.replace_extension(".o");
  const auto header_path = with_extension(path, ".h"),
             weights_path = with_extension(path, ".weights");
  check_is_ours(header_path, kHeaderStart);

  WholeModel whole = compile_whole(model, machine);
  const bool is_beside =
      options.weights_beside || total_size(encode(whole.image).weights) > kMostWeightsInside;
  if (is_beside) {
    check_is_ours(weights_path, kWeightsMark);
    whole.image.weights_file = weights_path.filename();
  }
  const EncodedImage image = encode(whole.image);
  const std::string opener = opener_name(path.stem().string());
  const std::string object = cpu::library_object(
      {whole.functions, image.bytes, is_beside ? std::vector<std::string_view>() : image.weights},
      {opener, kLibrarySymbol, kOpenerSymbol}, machine, compiled_with.poll);
  const Bytes binary = ends_in(path, ".o") ? Bytes{object} : link_library(object);
  const std::string header = c_header(whole.image, opener);

  std::vector<File> files{{path, {binary.view}}, {header_path, {header}}};
  if (is_beside) {
    files.push_back({weights_path, {kWeightsMark}});
    std::ranges::copy(image.weights, std::back_inserter(files.back().parts));
  }
  write_together(files);
  return mapped(files, [](const File& file) { return file.path; });
}

}  // namespace tilefold
