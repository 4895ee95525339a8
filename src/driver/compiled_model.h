#pragma once

#include <memory>
#include <string>

#include "deploy/callable.h"
#include "driver/dispatcher.h"
#include "driver/profile.h"

namespace tilefold {

/// A model that has its source, and so can compile more and tell what it does.
class CompiledModel final : public Callable, public std::enable_shared_from_this<CompiledModel> {
 public:
  CompiledModel(std::string file, formats::Model model, const Options& options);

  const Source& source() const { return dispatcher_.source(); }

  /// The compilation that a call with `inputs` would get, or with none, the usual call.
  CompiledCall inspect(const NamedTensors& inputs) const;

  /// As Model's.
  NamedTensors evaluate(const NamedTensors& inputs) const;
  Report explain(const NamedTensors& inputs, const NamedSizes& sizes) const;
  Report profile(const NamedTensors& inputs) const;

 private:
  Dispatch dispatch(Arguments arguments) const override { return dispatcher_.dispatch(arguments); }
  CompiledCall prepare(const Sorted& sorted) const;
  Report report(const CompiledCall& call, const KnownDims& dims,
                std::shared_ptr<const Profile> profile) const;

  Dispatcher dispatcher_;
};

/// The names of the inputs that `pins` fixes something of, in quotes.
std::string pinned_names(const Pins& pins, const std::vector<TensorInfo>& inputs);

struct ModelAccess {
  static Model make(std::shared_ptr<const Callable> callable) { return Model(std::move(callable)); }
  static const std::shared_ptr<const Callable>& of(const Model& model) { return model.callable_; }
};

}  // namespace tilefold
