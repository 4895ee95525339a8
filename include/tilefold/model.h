#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tilefold/tensor.h"

namespace tilefold {

class Callable;
namespace traced {
class Recording;
}

struct Options {
  /// The most threads that one call may use; 0 means all that the process may have.
  int threads = 0;
  /// The outputs to compute, in order; none means all.
  std::vector<std::string> outputs;
  /// Whether to compile every variant of every kernel now, and not at its first use.
  bool precompile = false;
  /// "avx2" or "avx512" caps the instruction set; empty takes the processor's best.
  std::string isa;
  /// Facts about named sizes, such as "batch <= 64" or "d % 16 == 0". Each call checks them.
  std::vector<std::string> assume;
  /// A promise, which is not checked, that no NaN or infinity occurs. Minima and maxima then skip
  /// their NaN handling and start from the largest finite values.
  bool assume_finite = false;
  /// The function of an MLIR module to compile; empty takes `main`, or the only public one.
  std::string entry;
  /// If set, this runs often while compiling, and after each iteration of a loop in the model. It
  /// may throw to end the work, which leaves the model usable.
  std::function<void()> poll;
  /// "cpu", "cuda" or "opencl", or a device of the last two by its number, as in "cuda:1".
  std::string device = "cpu";
  /// Where the external data of an ONNX model is, if the model is given as bytes.
  std::filesystem::path data_folder;
};

struct SaveOptions {
  /// "avx2", "avx512" or "neon". Empty is this processor, within the model's `Options::isa`.
  std::string target;
  /// Whether the weights get a file of their own, as they do in any case above 1 GiB.
  bool weights_beside = false;
};

struct LoadOptions {
  int threads = 0;  ///< as in Options
  /// Where the weights are, if they have a file of their own and it is not beside the library.
  std::filesystem::path weights;
  std::function<void()> poll;  ///< as in Options
};

/// A fixed size, or an expression in named sizes such as "batch*heads".
using Dimension = std::variant<std::int64_t, std::string>;

/// An input or output, as far as it is known before a call.
struct TensorInfo {
  std::string name;
  std::optional<DType> type;                    ///< an input always has one
  std::optional<std::vector<Dimension>> shape;  ///< none if even the rank depends on the call
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using NamedSizes = std::map<std::string, std::int64_t>;

/// One kernel, in words that are meant for people and may change.
struct KernelInfo {
  std::vector<std::string> nodes;   ///< the model's nodes that it computes
  std::vector<std::string> stages;  ///< each loop nest, with its axes and its schedule
  int variants = 0;                 ///< how many forms of it a call picks from, by its sizes
  /// The bytes that it reads and writes outside its scratch, counting each element once: in terms
  /// of the named sizes, and as a number if those are known.
  std::string bytes_formula;
  std::optional<std::int64_t> bytes_moved;
  std::vector<std::string> reasons;  ///< why it is not part of the kernels that feed it
  /// In a profile: its time in one call, and the least that the machine needs for its bytes or for
  /// its multiply-adds. The time of a branch or a loop leaves out the kernels of its bodies.
  std::optional<double> seconds, floor_seconds;
};

struct Report {
  std::vector<KernelInfo> kernels;  ///< in the order that a call runs them
  /// Makes one self-contained page that draws the graph and its kernels, with the IR of each level.
  std::function<std::string()> html;
  /// On a GPU: each copy that a call makes between the host and the device, in words.
  std::vector<std::string> transfers;
};

/// As in "x: float32[batch, 384]".
std::string to_string(const TensorInfo& info);
std::string to_string(const Report& report);

/// The levels that a model passes through, from first to last, then Linalg, which is the
/// structured level as MLIR text, and the code for GPUs. Code is printed for any device. Onnx is no
/// text, but the graph as the bytes of a model file.
enum class Level : std::uint8_t {
  Graph,
  Structured,
  Kernels,
  Tile,
  Llvm,
  Linalg,
  Cuda,
  OpenCl,
  Onnx,
};

/// A compiled model. Copies share it, and all members may be called concurrently. A mistake throws
/// an Error and leaves the model usable.
class Model {
 public:
  /// The inputs that every call must pass.
  const std::vector<TensorInfo>& inputs() const;
  /// The inputs that have a default, which a call by name may replace.
  const std::vector<TensorInfo>& optional_inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// Inputs are never written. Outputs come in the order of `outputs()`, and own their elements
  /// unless `out` has a tensor to write them into: by name for any, or by position for all, with
  /// `Tensor()` for those left out. It must have the output's type and shape, be aligned to its
  /// elements, and overlap no input and no other output. If one does not, none is written.
  ///
  /// A model on a CUDA device also takes tensors that are there. It then runs on the first one's
  /// stream, need not wait for the work, and leaves there the outputs that it makes.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs,
                          const std::vector<Tensor>& out = {}) const;
  NamedTensors run(const NamedTensors& inputs, const NamedTensors& out = {}) const;

  /// What `run` should give, computed slowly by plain loops and no generated code.
  NamedTensors evaluate(const NamedTensors& inputs) const;

  /// These describe what a call with `inputs` would run. They may be left out, unless the model's
  /// structure depends on them. In their place, `sizes` may give each named size of `inputs()`.
  Report explain(const NamedTensors& inputs = {}, const NamedSizes& sizes = {}) const;
  std::string lower(Level level, const NamedTensors& inputs = {}) const;

  /// Writes Level::Onnx to a file, whole or not at all. Weights that are too large for it go beside
  /// it, under its name with ".data" added.
  void save_onnx(const std::filesystem::path& path, const NamedTensors& inputs = {}) const;

  /// Writes a library (".so") or an object file (".o") that runs the model on a processor without
  /// the compiler, and beside it a C header. A target that this machine cannot link for gets an
  /// object file. Returns the paths of all that it wrote, that file's first.
  std::vector<std::filesystem::path> save(const std::filesystem::path& path,
                                          const SaveOptions& options = {}) const;

  /// Makes a few calls with `inputs`, and gives their report with each kernel's time.
  Report profile(const NamedTensors& inputs) const;

  /// How many kernel variants have been compiled so far.
  int compilations() const;

 private:
  friend struct ModelAccess;
  explicit Model(std::shared_ptr<const Callable> callable) : callable_(std::move(callable)) {}

  std::shared_ptr<const Callable> callable_;
};

/// The tensor, or if it is on a device a copy of it in host memory, once its elements are ready.
Tensor to_host(const Tensor& tensor);

/// Compiles an ONNX model or MLIR text with TOSA ops, once for all sizes. A file stays mapped, and
/// must not change while the model lives; bytes are copied.
Model compile(const std::filesystem::path& path, const Options& options = {});
Model compile(std::span<const std::byte> bytes, const Options& options = {});

/// Opens a library that `Model::save` wrote, and so runs its code. The model can be called, but has
/// no graph to explain, lower, evaluate or save.
Model load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace tilefold
