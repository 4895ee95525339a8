#include "inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <random>
#include <set>
#include <system_error>

#include "formats/npy/npy.h"
#include "support/containers.h"
#include "support/error.h"
#include "support/scalar.h"

namespace tilefold::cli {
namespace {

const Tensor* find(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensors::value_type::first);
  return found == tensors.end() ? nullptr : &found->second;
}

/// Where the name ends, if `argument` starts with one. Names and paths may both contain '='.
std::size_t name_length(const Model& model, const std::string& argument) {
  for (const auto* inputs : {&model.inputs(), &model.optional_inputs()}) {
    for (const TensorInfo& input : *inputs) {
      if (argument.starts_with(input.name + "=")) return input.name.size();
    }
  }
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored) ? std::string::npos : argument.find('=');
}

/// The named sizes that the user has set, or that follow from the given tensors.
NamedSizes known_sizes(const Model& model, const NamedTensors& given, const NamedSizes& set) {
  NamedSizes sizes = set;
  std::set<std::string> names;
  for (const TensorInfo& input : model.inputs()) {
    const std::vector<Dimension> shape = input.shape.value_or(std::vector<Dimension>());
    const Tensor* tensor = find(given, input.name);
    for (int axis = 0; axis < length(shape); ++axis) {
      const auto* name = std::get_if<std::string>(&shape[axis]);
      if (name == nullptr) continue;
      names.insert(*name);
      if (tensor == nullptr || axis >= length(tensor->shape())) continue;
      const std::int64_t size = tensor->shape()[axis];
      if (set.contains(*name) && set.at(*name) != size) {
        fail("--size makes {} {}, but axis {} of input {:?} is {}", *name, set.at(*name), axis,
             input.name, size);
      }
      sizes.emplace(*name, size);
    }
  }
  for (const auto& [name, size] : set) {
    if (names.contains(name)) continue;
    if (names.empty()) fail("there is no size {:?}; the model's sizes are all fixed", name);
    fail("there is no size {:?}; the model's sizes are {}", name, fmt::join(names, ", "));
  }
  return sizes;
}

Tensor random_tensor(DType type, std::vector<std::int64_t> shape, std::int64_t int_below,
                     std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  std::uniform_int_distribution<std::int64_t> index(0, type == DType::Bool ? 1 : int_below - 1);
  const bool bounded = type == DType::Bool || type == DType::Int32 || type == DType::Int64;
  Tensor tensor(type, std::move(shape));
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Scalar element =
        is_float(type)
            ? Scalar::from_double(type, normal(random))
            : Scalar::from_int(type, bounded ? index(random) : static_cast<std::int64_t>(random()));
    element.write(tensor.data(), i);
  }
  return tensor;
}

}  // namespace

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return std::ranges::equal(path.extension().string(), extension,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

NamedTensors read_inputs(const Model& model, const std::vector<std::string>& arguments) {
  NamedTensors tensors;
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::size_t end = name_length(model, argument); end != std::string::npos) {
      tensors.emplace_back(argument.substr(0, end), npy::read_array(argument.substr(end + 1)));
    } else if (has_extension(argument, ".npz")) {
      std::ranges::move(npy::read_archive(argument), std::back_inserter(tensors));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& file : unnamed) {
    const auto missing = std::ranges::find_if(
        model.inputs(), [&](const TensorInfo& input) { return !find(tensors, input.name); });
    if (missing == model.inputs().end()) fail("{}: the model has no input left for it", file);
    tensors.emplace_back(missing->name, npy::read_array(file));
  }
  return tensors;
}

NamedTensors invent_missing(const Model& model, NamedTensors given, const Invention& invention) {
  const NamedSizes sizes = known_sizes(model, given, invention.sizes);
  std::mt19937_64 random(invention.seed);
  for (const TensorInfo& input : model.inputs()) {
    if (find(given, input.name) != nullptr) continue;
    if (!input.shape || !input.type) {
      fail("input {:?} declares no shape, so it needs a file", input.name);
    }
    auto shape = mapped(*input.shape, [&](const Dimension& size) {
      if (const auto* fixed = std::get_if<std::int64_t>(&size)) return *fixed;
      const auto found = sizes.find(std::get<std::string>(size));
      return found == sizes.end() ? Invention::kDefaultSize : found->second;
    });
    given.emplace_back(input.name,
                       random_tensor(*input.type, std::move(shape), invention.int_below, random));
  }
  return given;
}

}  // namespace tilefold::cli
