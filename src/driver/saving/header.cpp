#include "driver/saving/header.h"

#include <fmt/core.h>

namespace tilefold {
namespace {

/// The model's names must not end the comment, or start a line or a trigraph.
std::string for_comment(std::string_view text) {
  std::string safe;
  for (const char c : text)
    safe += c < ' ' || c > '~' || c == '/' || c == '\\' || c == '?' ? '_' : c;
  return safe;
}

}  // namespace

std::string opener_name(std::string_view stem) {
  std::string name = "tilefold_open_";
  for (const char c : stem) {
    const bool is_plain =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    name += is_plain ? c : '_';
  }
  return name;
}

std::string c_header(const Image& image, const std::string& opener) {
  std::string ports;
  for (const TensorInfo& input : image.inputs)
    ports += fmt::format(" *   input   {}\n", for_comment(to_string(input)));
  for (const TensorInfo& output : image.outputs)
    ports += fmt::format(" *   output  {}\n", for_comment(to_string(output)));
  return fmt::format(R"({}, for a model with:
{} */

{}
#ifdef __cplusplus
extern "C"
#endif
/* Opens this model. It takes the options of tilefold_load. */
const char* {}(const char* const* options, tilefold_model** model);
)",
                     kHeaderStart, ports, kCInterface, opener);
}

}  // namespace tilefold
