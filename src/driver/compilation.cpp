#include "driver/compilation.h"

#include <utility>

#include "driver/devices.h"
#include "formats/linalg/print.h"
#include "formats/onnx_export/encode.h"
#include "formats/onnx_export/export.h"
#include "graph/lower.h"
#include "structured/finite.h"
#include "support/error.h"

namespace tilefold {
namespace {

structured::Program build_program(const graph::Graph& graph, const Options& options) {
  structured::Program program = graph::lower(graph);
  if (options.assume_finite) structured::assume_finite(program);
  structured::verify(program);
  return program;
}

/// An exported model has no other compilation to turn to, so it guesses as little as it can. The
/// rung of likely guesses is no more general than the first, since it takes the other branches.
graph::Graph most_general_graph(const Source& source, const formats::ImportOptions& usual) {
  formats::ImportOptions assumed = usual;
  for (const Confidence sure : {Confidence::Certain, Confidence::NearlyCertain}) {
    if (sure <= usual.needed) break;
    assumed.needed = sure;
    try {
      return build_graph(source, assumed);
    } catch (const InternalError&) {
      throw;
    } catch (const graph::NeedsSpecialization&) {
      continue;
    } catch (const Error&) {
      continue;
    }
  }
  return build_graph(source, usual);
}

}  // namespace

graph::Graph build_graph(const Source& source, const formats::ImportOptions& assumptions) {
  Progress progress(source.options.poll);
  graph::Graph graph =
      formats::import(source.model, assumptions, progress.counting("reading nodes"));
  graph::prune(graph);
  graph::verify(graph);
  return graph;
}

Compilation::Compilation(const Source& source, formats::ImportOptions assumed,
                         const graph::Graph& graph)
    : assumptions(std::move(assumed)),
      program(build_program(graph, source.options)),
      executable(program, source.backend, source.options.poll) {
  if (source.options.precompile) executable.precompile();
}

onnx_export::Document to_onnx(const Source& source, const Compilation& compilation) {
  return onnx_export::export_graph(most_general_graph(source, compilation.assumptions),
                                   compilation.assumptions.fixed_contents,
                                   source.options.assume_finite);
}

std::string to_string(const Source& source, const Compilation& compilation, Level level) {
  switch (level) {
    // Graphs are seldom printed, so none is kept.
    case Level::Graph: return graph::to_string(build_graph(source, compilation.assumptions));
    case Level::Structured: return structured::to_string(compilation.program);
    case Level::Kernels: return compilation.executable.kernel_text();
    case Level::Tile: return compilation.executable.tile_text();
    case Level::Llvm:
    case Level::Cuda:
    case Level::OpenCl:
      return Executable(compilation.program, backend_for(level, source.backend, source.options))
          .code_text();
    case Level::Linalg: return linalg::print(compilation.program);
    case Level::Onnx: return onnx_export::encode(to_onnx(source, compilation));
  }
  fail("there is no level {}", static_cast<int>(level));
}

}  // namespace tilefold
