// What users call a module's functions, and their inputs and outputs.

#include "formats/mlir/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "support/containers.h"
#include "support/error.h"

namespace tilefold::mlir {
namespace {

using Names = std::vector<std::string>;

/// The attributes of an argument or result that name it, best first.
constexpr auto kNameAttributes =
    std::to_array<std::string_view>({"tf_saved_model.index_path", "ml_program.identifier",
                                     "tosa.tensor_name", "iree.abi.name", "onnx.name"});

/// A string, or a list of one. Empty for anything else.
std::string as_name(const Attribute* attribute) {
  const auto* list = get<List>(attribute);
  const auto* name = get<std::string>(list && list->size() == 1 ? list->data() : attribute);
  return name ? *name : "";
}

/// From `ports`, which has a dictionary for each.
Names from_attribute(const List& ports, std::string_view key) {
  return mapped(ports, [&](const Attribute& port) {
    const auto* attributes = get<Dictionary>(&port);
    return attributes ? as_name(find(*attributes, key)) : "";
  });
}

Names split_at_commas(std::string_view text) {
  Names names(1);
  for (const char c : text) {
    if (c == ',') {
      names.emplace_back();
    } else {
      names.back() += c;
    }
  }
  return names;
}

/// The numbers that a printer gives to arguments say nothing: they may run on through a module.
std::string written_name(const Value& argument) {
  const std::string name = argument.name.substr(1);
  const std::size_t digits = name.starts_with("arg") ? 3 : 0;
  return name.find_first_not_of("0123456789", digits) == std::string::npos ? "" : name;
}

std::vector<Names> stated_names(const Dictionary& attributes, std::string_view ports_key,
                                std::string_view entry_key) {
  std::vector<Names> choices;
  if (const auto* ports = get<List>(find(attributes, ports_key))) {
    choices = mapped(kNameAttributes, [&](auto key) { return from_attribute(*ports, key); });
  }
  if (const auto* entry = get<Dictionary>(find(attributes, "tf.entry_function"))) {
    choices.push_back(split_at_commas(as_name(find(*entry, entry_key))));
  }
  return choices;
}

/// The first choice that names some ports and no two alike. The other ports are numbered.
Names choose(const std::vector<Names>& choices, int count, std::string_view prefix) {
  const auto completed = [&](Names names) {
    for (int k = 0; k < count; ++k) {
      if (names[k].empty()) names[k] = fmt::format("{}{}", prefix, k);
    }
    return names;
  };
  for (const Names& choice : choices) {
    if (length(choice) != count || choice == Names(count)) continue;
    const Names names = completed(choice);
    if (length(std::set(names.begin(), names.end())) == count) return names;
  }
  return completed(Names(count));
}

std::string listed(const std::vector<const Function*>& functions) {
  const auto quoted = [](const Function* function) { return fmt::format("{:?}", function->name); };
  return fmt::to_string(fmt::join(mapped(functions, quoted), ", "));
}

}  // namespace

void name_ports(Function& function, int input_count, int output_count,
                const Dictionary& attributes) {
  std::vector<Names> choices = stated_names(attributes, "arg_attrs", "inputs");
  if (function.body) {
    choices.push_back(mapped(function.body->arguments,
                             [&](ValueId id) { return written_name(function.values[id]); }));
  }
  function.input_names = choose(choices, input_count, "arg");
  function.output_names =
      choose(stated_names(attributes, "res_attrs", "outputs"), output_count, "output");
}

const Function& entry_function(const Module& module, std::string_view name) {
  if (name.starts_with('@')) name.remove_prefix(1);
  std::vector<const Function*> defined, exported;
  for (const Function& function : module.functions) {
    if (!function.body) continue;
    if (function.name == (name.empty() ? "main" : name)) return function;
    defined.push_back(&function);
    if (function.is_public) exported.push_back(&function);
  }
  if (defined.empty()) fail("the module defines no function");
  if (!name.empty()) {
    fail("there is no function {:?}; the module's functions are {}", name, listed(defined));
  }
  const std::vector<const Function*>& candidates = exported.empty() ? defined : exported;
  if (candidates.size() == 1) return *candidates.front();
  fail("no function is called \"main\", so choose the entry (--entry) among {}",
       listed(candidates));
}

}  // namespace tilefold::mlir
