#include "driver/compiled_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "deploy/describe.h"
#include "driver/devices.h"
#include "driver/page/page.h"
#include "driver/transfers.h"
#include "structured/evaluator.h"
#include "support/containers.h"

namespace tilefold {
namespace {

TensorInfo describe(const formats::Declaration& declaration) {
  TensorInfo info{declaration.name, declaration.type};
  if (declaration.shape) {
    info.shape = mapped(*declaration.shape, [](const formats::Dimension& axis) -> Dimension {
      if (axis.size) return *axis.size;
      return axis.name.empty() ? "?" : axis.name;
    });
  }
  return info;
}

/// The outputs of a model that cannot be compiled yet. Their declared shapes are not trusted.
std::vector<TensorInfo> declared_outputs(const Source& source) {
  const auto all = mapped(source.model.outputs, [](const formats::Declaration& output) {
    return TensorInfo{output.name, output.type};
  });
  if (source.options.outputs.empty()) return all;
  return mapped(source.options.outputs, [&](const std::string& name) {
    const auto found = std::ranges::find(all, name, &TensorInfo::name);
    return found == all.end() ? TensorInfo{name} : *found;
  });
}

/// The values of the Dim symbols, once they have passed the checks that a call would meet.
std::vector<std::int64_t> bind_sizes(const Facts& facts, const NamedSizes& sizes) {
  const auto given = std::span(facts.dim_names()).first(facts.input_dims());
  const std::set<std::string> names(given.begin(), given.end());
  const std::string known = names.empty() ? "all fixed" : fmt::to_string(fmt::join(names, ", "));
  for (const auto& [name, size] : sizes) {
    if (!names.contains(name)) fail("there is no size {:?}; the model's sizes are {}", name, known);
    if (size < 0) fail("size {:?} must not be negative, but is {}", name, size);
  }
  std::vector<std::int64_t> dims = mapped(given, [&](const std::string& name) {
    if (!sizes.contains(name)) fail("size {:?} is missing; the model's sizes are {}", name, known);
    return sizes.at(name);
  });
  dims.resize(facts.dim_names().size());
  facts.choose(dims);
  if (const Check* failure = facts.first_failure(dims)) {
    if (failure->confidence == Confidence::Certain) throw Error(facts.explain(*failure, dims));
    fail("these sizes do not get the usual kernels, so give the inputs of a call");
  }
  return dims;
}

}  // namespace

std::string pinned_names(const Pins& pins, const std::vector<TensorInfo>& inputs) {
  std::vector<TensorInfo> pinned;
  for (int i = 0; i < length(pins); ++i) {
    if (pins[i] != Pin::Nothing) pinned.push_back(inputs[i]);
  }
  return quoted_names(pinned);
}

CompiledModel::CompiledModel(std::string file, formats::Model model, const Options& options)
    : Callable(std::move(file), usable_threads(options.threads)),
      dispatcher_({std::move(model), options, make_backend(options)}) {
  Interface face;
  for (const formats::Declaration& input : source().model.inputs) {
    (input.has_default ? face.optional_inputs : face.inputs).push_back(describe(input));
    face.input_names.push_back(input.name);
  }
  if (const auto* usual = std::get_if<Compilation>(&dispatcher_.usual())) {
    face.inputs = describe_inputs(usual->program.signature, usual->program.facts);
    face.outputs = describe_outputs(usual->program.signature, usual->program.facts);
  } else {
    face.outputs = declared_outputs(source());
  }
  if (const runtime::Weights* weights = source().backend->weights())
    face.cuda_number = weights->device().cuda_number();
  set_interface(std::move(face));
}

CompiledCall CompiledModel::prepare(const Sorted& sorted) const {
  check_reach({sorted.slots, sorted.tensors});
  CompiledCall call = dispatcher_.dispatch({sorted.slots, sorted.tensors});
  align(call);
  return call;
}

CompiledCall CompiledModel::inspect(const NamedTensors& inputs) const {
  if (!inputs.empty()) {
    CompiledCall call = prepare(sort(inputs));
    call.inputs = {};
    return call;
  }
  if (const auto* usual = std::get_if<Compilation>(&dispatcher_.usual())) return {{}, usual};
  fail("the kernels depend on what a call passes for {}, so give the inputs of one",
       pinned_names(std::get<Pins>(dispatcher_.usual()), interface().inputs));
}

NamedTensors CompiledModel::evaluate(const NamedTensors& inputs) const {
  const Sorted sorted = sort(inputs);
  const CompiledCall call = prepare(sorted);
  return name_outputs(structured::evaluate(call.compilation->program, mapped(call.inputs, to_host),
                                           call.dims, source().options.poll));
}

Report CompiledModel::explain(const NamedTensors& inputs, const NamedSizes& sizes) const {
  if (!inputs.empty() && !sizes.empty()) fail("give either inputs or sizes, not both");
  const CompiledCall call = inspect(inputs);
  KnownDims dims;
  if (!inputs.empty()) dims = call.dims;
  if (!sizes.empty()) dims = bind_sizes(call.compilation->program.facts, sizes);
  return report(call, dims, nullptr);
}

Report CompiledModel::profile(const NamedTensors& inputs) const {
  const Sorted sorted = sort(inputs);
  const CompiledCall call = prepare(sorted);
  return report(call, call.dims,
                std::make_shared<const Profile>(
                    take_profile(call.compilation->executable, call.inputs, call.dims, threads())));
}

Report CompiledModel::report(const CompiledCall& call, const KnownDims& dims,
                             std::shared_ptr<const Profile> profile) const {
  Report report = call.compilation->executable.explain(dims, profile.get());
  if (source().backend->target().is_gpu())
    report.transfers =
        list_transfers(call.compilation->executable.kernels(), call.compilation->assumptions, dims);
  // The report may outlive the call and the model.
  report.html = [self = shared_from_this(), owner = call.owner, compilation = call.compilation,
                 dims, profile] {
    return guarded(self->file(), [&] {
      return page::to_html(std::filesystem::path(self->file()).filename(), self->source(),
                           *compilation, dims, profile.get());
    });
  };
  return report;
}

}  // namespace tilefold
