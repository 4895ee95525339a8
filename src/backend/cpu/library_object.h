#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cpu/machine.h"
#include "support/flow.h"
#include "tile/ir.h"

namespace tilefold::cpu {

struct LibraryContents {
  std::span<const tile::Function> functions;
  std::string_view image;
  std::vector<std::string_view> weights;
};

struct LibrarySymbols {
  std::string opener;   ///< is defined, and calls `starter` with the library before its arguments
  std::string library;  ///< is weak, so that several models can be linked together
  std::string starter;
};

/// The object file of a saved model. It defines a `Library`; see deploy/saved_model.h.
std::string library_object(const LibraryContents& contents, const LibrarySymbols& symbols,
                           const Machine& machine, const Poll& poll);

}  // namespace tilefold::cpu
