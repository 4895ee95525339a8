#pragma once

// The TOSA front end.

#include <string_view>
#include <vector>

#include "formats/common/model.h"
#include "support/file.h"

namespace tilefold::tosa {

/// Reads MLIR text, and keeps it. The model is the function called `function`, or if that is empty,
/// `main` or the only public one. A mistake at a place in the text, now or when the model is
/// imported, is an `mlir::SourceError`.
formats::Model read(Bytes text, std::string_view function);

struct SupportedOp {
  std::string_view family, name;
};

std::vector<SupportedOp> supported_ops();

}  // namespace tilefold::tosa
