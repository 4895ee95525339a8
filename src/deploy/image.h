#pragma once

// What a saved model holds beside its code. docs/deploy.md describes the format.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/dispatch.h"
#include "support/file.h"
#include "tilefold/model.h"

namespace tilefold {

struct Image {
  struct Program {
    Signature signature;
    runtime::Plan plan;
    std::vector<int> functions;  ///< for each of the plan's, its place in the library's table
  };
  /// Without a program it serves no call, and `refusal` says why, unless the next rung may.
  struct Rung {
    std::optional<Program> program;
    std::string refusal;
  };

  std::vector<std::string> features;  ///< what the code needs of a processor
  std::string weights_file;           ///< beside the library; empty if they are in it
  std::vector<TensorInfo> inputs, outputs;
  std::array<Rung, kRungs> ladder;
};

/// What a file of weights starts with. It is as long as their alignment.
inline constexpr std::string_view kWeightsMark =
    "tilefold weights                                               \n";

struct EncodedImage {
  std::string bytes;
  /// One after another, these are the weights. They are views of the image's constants.
  std::vector<std::string_view> weights;
};

EncodedImage encode(const Image& image);

/// `find_weights` is given `Image::weights_file`. The constants are views of what it returns.
Image decode_image(std::string_view bytes,
                   const std::function<Bytes(const std::string&)>& find_weights);

}  // namespace tilefold
