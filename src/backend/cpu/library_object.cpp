#include "backend/cpu/library_object.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cpu/emit.h"
#include "backend/cpu/llvm.h"
#include "support/containers.h"
#include "support/progress.h"

namespace tilefold::cpu {

std::string library_object(const LibraryContents& contents, const LibrarySymbols& symbols,
                           const Machine& machine, const Poll& poll) {
  Progress progress(poll);
  const Poll count = progress.counting("generating code", length(contents.functions));
  std::vector<std::string> modules, entries;
  std::string declarations;
  for (const tile::Function& function : contents.functions) {
    const std::string name = fmt::format("kernel{}", entries.size());
    modules.push_back(emit_llvm(function, machine, name));
    entries.push_back("ptr @" + name);
    declarations += fmt::format("declare void @{}(ptr, ptr, ptr)\n", name);
    count();
  }
  std::string weights;
  for (const std::string_view part : contents.weights) weights += part;

  // The opener runs before the processor's features are checked, so it may use none.
  modules.push_back(fmt::format(
      R"({declarations}
@image = external constant [{image} x i8], align 1
@weights = external constant [{weights} x i8], align 64
@functions = constant [{count} x ptr] [{entries}]
@library = constant {{ptr, i64, ptr, ptr, i64}} {{ptr @image, i64 {image}, ptr @functions, ptr @weights, i64 {weights}}}
@{library} = weak alias i8, ptr @library

declare ptr @{starter}(ptr, ptr, ptr)
define ptr @{opener}(ptr %options, ptr %model) nounwind {{
  %error = tail call ptr @{starter}(ptr @library, ptr %options, ptr %model)
  ret ptr %error
}})",
      fmt::arg("declarations", declarations), fmt::arg("image", contents.image.size()),
      fmt::arg("weights", weights.size()), fmt::arg("count", entries.size()),
      fmt::arg("entries", fmt::to_string(fmt::join(entries, ", "))),
      fmt::arg("library", symbols.library), fmt::arg("starter", symbols.starter),
      fmt::arg("opener", symbols.opener)));
  return compile_together(modules, {{"image", contents.image}, {"weights", weights}},
                          symbols.opener, machine);
}

}  // namespace tilefold::cpu
