#pragma once

#include <memory>
#include <string>

#include "driver/executable.h"
#include "formats/common/model.h"
#include "formats/onnx_export/document.h"
#include "structured/program.h"
#include "tilefold/model.h"

namespace tilefold {

/// What all the compilations of one model start from.
struct Source {
  formats::Model model;
  Options options;
  std::shared_ptr<Backend> backend;
  bool trusts_names = false;  ///< whether axes with one name must be equal, as in a saved model
};

/// A model taken through every level, under one set of assumptions about its calls.
struct Compilation {
  Compilation(const Source& source, formats::ImportOptions assumed, const graph::Graph& graph);

  formats::ImportOptions assumptions;
  structured::Program program;
  Executable executable;
};

/// Throws graph::NeedsSpecialization if `assumptions` fix too little.
graph::Graph build_graph(const Source& source, const formats::ImportOptions& assumptions);

onnx_export::Document to_onnx(const Source& source, const Compilation& compilation);
std::string to_string(const Source& source, const Compilation& compilation, Level level);

}  // namespace tilefold
