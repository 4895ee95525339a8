#include "sources.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "formats/traced/recording.h"
#include "support/containers.h"
#include "support/overloaded.h"

namespace tilefold::python {
namespace {

Bytes share(const nb::bytes& bytes) {
  const auto let_go = [](PyObject* object) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire acquired;
    nb::handle(object).dec_ref();
  };
  return {{bytes.c_str(), bytes.size()}, std::shared_ptr<PyObject>(bytes.inc_ref().ptr(), let_go)};
}

nb::list list_locations(const nb::bytes& path) {
  nb::list locations;
  for (const std::string& each : external_locations(std::string_view(path.c_str(), path.size()))) {
    locations.append(nb::bytes(each.data(), each.size()));
  }
  return locations;
}

nb::dict from_attributes(const traced::Attributes& attributes) {
  nb::dict named;
  for (const auto& [name, attribute] : attributes) {
    named[to_str(name)] = match(
        attribute, [](DType type) { return to_dtype(type); },
        [](const Tensor& tensor) { return to_array(tensor); },
        [](const auto& plain) { return nb::cast(plain); });
  }
  return named;
}

nb::tuple from_region(const traced::Region& region) {
  nb::list instructions;
  for (const traced::Instruction& each : region.instructions) {
    instructions.append(nb::make_tuple(to_str(each.op->name), each.operands,
                                       from_attributes(each.attributes), each.origin,
                                       mapped(each.bodies, from_region), each.results));
  }
  return nb::make_tuple(region.arguments, instructions, region.results);
}

nb::tuple from_input(const formats::Declaration& input) {
  return nb::make_tuple(input.name, to_dtype(*input.type),
                        mapped(*input.shape, [](const auto& axis) { return axis.size; }));
}

nb::tuple from_script(const traced::Script& script) {
  return nb::make_tuple(mapped(script.inputs, from_input), from_region(script.main),
                        mapped(script.outputs, [](const auto& output) { return output.name; }));
}

}  // namespace

HeldFiles hold(const nb::bytes& model, const nb::dict& external) {
  HeldFiles files{share(model)};
  for (const auto [key, contents] : external) {
    const auto location = nb::cast<nb::bytes>(key);
    files.external[{location.c_str(), location.size()}] = share(nb::cast<nb::bytes>(contents));
  }
  return files;
}

void define_sources(nb::module_& module) {
  module.def("external_locations", list_locations);
  nb::class_<traced::Script>(module, "Script")
      .def("__init__",
           [](traced::Script* self, const traced::Recording& recording) {
             new (self) traced::Script(recording.finished_script());
           })
      .def("contents", from_script);
}

}  // namespace tilefold::python
