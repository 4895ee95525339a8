#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "deploy/dispatch.h"
#include "support/error.h"
#include "support/float_modes.h"
#include "tilefold/model.h"

namespace tilefold {

/// Does `work` in the default floating-point modes, and names the model's file in its errors.
template <typename Work>
auto guarded(const std::string& file, Work&& work) {
  const DefaultFloatModes modes;
  try {
    return work();
  } catch (const PlacedError& error) {
    fail("{}:{}", file.empty() ? "<bytes>" : file, error.what());
  } catch (const Error& error) {
    if (file.empty()) throw;
    fail("{}: {}", file, error.what());
  }
}

/// How many threads a call gets if the user asks for these, where 0 means all.
int usable_threads(int wanted);

/// A model as its callers see it, be it compiled here or saved. It checks what they pass, and
/// leaves it to `dispatch` to find the program. All members may be called concurrently.
class Callable {
 public:
  struct Interface {
    std::vector<TensorInfo> inputs, optional_inputs, outputs;
    std::vector<std::string> input_names;  ///< of both kinds, by slot
    std::optional<int> cuda_number;        ///< of the device whose tensors it takes
  };

  virtual ~Callable() = default;

  const std::string& file() const { return file_; }
  const Interface& interface() const { return interface_; }
  int threads() const { return threads_; }

  /// As Model's, with errors that name the file.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& out) const;
  NamedTensors run(const NamedTensors& inputs, const NamedTensors& out) const;

  NamedTensors name_outputs(std::vector<Tensor> tensors) const;

 protected:
  /// The storage behind the Arguments of a call by name.
  struct Sorted {
    std::vector<int> slots;
    std::vector<Tensor> tensors;
  };

  Callable(std::string file, int threads) : file_(std::move(file)), threads_(threads) {}
  void set_interface(Interface interface);

  Sorted sort(const NamedTensors& named) const;
  /// Sees that the tensors are where this model can read them.
  void check_reach(Arguments arguments) const;
  /// Copies the inputs that are not aligned.
  static void align(Dispatch& call);

 private:
  /// Arguments that break a rule of the model are an Error.
  virtual Dispatch dispatch(Arguments arguments) const = 0;

  void check_place(const Tensor& tensor, std::string_view what, std::string_view name) const;
  /// For each output, its tensor in `named` or null.
  std::vector<const Tensor*> sort_destinations(const NamedTensors& named) const;
  std::vector<Tensor> perform(Arguments arguments, std::span<const Tensor* const> out) const;

  std::string file_;
  int threads_;
  Interface interface_;
  std::map<std::string, int> slot_of_;
  std::vector<int> required_;
};

}  // namespace tilefold
