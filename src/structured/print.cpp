#include <fmt/format.h>

#include "structured/program.h"
#include "support/containers.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tilefold::structured {
namespace {

using Names = std::span<const std::string>;

template <typename Items, typename Print>
std::string listed(const Items& items, const Print& print, std::string_view separator = ", ") {
  return fmt::format("{}", fmt::join(mapped(items, print), separator));
}

/// As in `b0<n, 4>[i0, i1]`: the buffer, the shape that it is viewed with, and the element.
std::string print_access(const Access& access, Names names) {
  return fmt::format(
      "b{}<{}>[{}]", access.buffer,
      listed(access.dims, [&](const Dimension& dim) { return to_string(dim.size, names); }),
      listed(access.dims, [&](const Dimension& dim) { return to_string(dim.index, names); }));
}

std::string print_views(const std::vector<View>& views, Names names) {
  const auto print_size = [&](const Size& size) { return to_string(size, names); };
  return listed(views, [&](const View& view) {
    return fmt::format("b{}<{}>", view.buffer, listed(view.shape, print_size));
  });
}

std::string print_predicate(const Predicate& predicate, Names names) {
  return listed(
      predicate, [&](const Size& size) { return to_string(size, names) + " >= 0"; }, " and ");
}

std::string print_node(const Node& node, Names names) {
  const std::string operands =
      listed(node.operands, [](NodeId id) { return fmt::format("%{}", id); });
  return match(
      node.op, [](Scalar constant) { return to_string(constant); },
      [](Argument argument) { return fmt::format("argument {}", argument.position); },
      [&](const Index& index) { return "index " + to_string(index.value, names); },
      [&](const Holds& holds) { return "holds " + print_predicate(holds.predicate, names); },
      [&](const Load& load) {
        const std::string element = print_access(load.access, names);
        if (load.predicate.empty()) return element;
        return element + " if " + print_predicate(load.predicate, names);
      },
      [&](ScalarOp op) { return fmt::format("{} {}", info(op).name, operands); },
      [&](const Reducer& reducer) {
        return fmt::format("reduce {} {}", to_string(reducer), operands);
      },
      [&](Part part) { return fmt::format("part {} of {}", part.position, operands); });
}

std::string_view name(Buffer::Role role) {
  switch (role) {
    case Buffer::Role::Input: return "input";
    case Buffer::Role::Constant: return "constant";
    case Buffer::Role::Output: return "output";
    default: return "intermediate";
  }
}

std::string print_check(const Check& check, Names names) {
  return fmt::format("{} {}\n", check.confidence == Confidence::Certain ? "check" : "guess",
                     to_string(check, names));
}

std::string print_buffers(const Program& program) {
  const Names names = program.facts.dim_names();
  std::vector<const Port*> ports(program.buffers.size());
  for (int i = 0; i < length(program.inputs); ++i) {
    ports[program.inputs[i]] = &program.signature.inputs[i];
  }
  for (int i = 0; i < length(program.outputs); ++i) {
    ports[program.outputs[i]] = &program.signature.outputs[i];
  }
  std::string text;
  for (BufferId id = 0; id < length(program.buffers); ++id) {
    const Buffer& buffer = program.buffers[id];
    text += fmt::format("b{}: {}[{}] {}", id, name(buffer.type), to_string(buffer.count, names),
                        name(buffer.role));
    if (const Port* port = ports[id]) {
      if (!port->name.empty()) text += fmt::format(" {:?}", port->name);
      text += " " + to_string(port->shape, names);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string to_string(const TileShape& shape) {
  return fmt::format("{}tiles of {}", shape.is_for_products ? "product " : "",
                     fmt::join(shape.sizes, " x "));
}

std::string to_string(const Nest& nest, Names dim_names) {
  std::string text = "nest";
  for (int axis = 0; axis < length(nest.axes); ++axis) {
    text +=
        fmt::format("{} {}i{} < {}", axis > 0 ? "," : "", nest.axes[axis].reduced ? "reduce " : "",
                    axis, to_string(nest.axes[axis].extent, dim_names));
    if (nest.axes[axis].tile > 0) text += fmt::format(" tile {}", nest.axes[axis].tile);
  }
  text += " {\n";
  for (NodeId id = 0; id < nest.body.size(); ++id) {
    text += fmt::format("  %{}: {} = {}\n", id, name(nest.body[id].type),
                        print_node(nest.body[id], dim_names));
  }
  for (const Store& store : nest.stores) {
    text += fmt::format("  {} = %{}\n", print_access(store.access, dim_names), store.value);
  }
  return text + "}\n";
}

std::string to_string(const Call& call, Names dim_names) {
  return fmt::format("{} = call {}({})\n", print_views(call.outputs, dim_names),
                     to_string(call.routine), print_views(call.inputs, dim_names));
}

std::string to_string(const Control& control, const std::vector<std::string>& bodies,
                      Names dim_names) {
  std::string text =
      fmt::format("{} = {}{}({})", print_views(control.outputs, dim_names), name(control.flow),
                  control.scope.dim < 0 ? "" : to_string(control.scope, dim_names) + " ",
                  print_views(control.inputs, dim_names));
  for (int k = 0; k < length(bodies); ++k) {
    text += fmt::format(" {} {{\n{}}}", body_name(control.flow, k), indented(bodies[k]));
  }
  return text + "\n";
}

std::string to_string(const Program& program) {
  const Names names = program.facts.dim_names();
  const auto origin = [&](int id) { return program.origins[id]; };
  std::string text = print_buffers(program);
  for (const Check& check : program.facts.checks()) text += print_check(check, names);
  for (const Step& step : program.steps) {
    text += "\n// ";
    text += match(
        step,
        [&](const Nest& nest) {
          return listed(nest.origins, origin) + "\n" + to_string(nest, names);
        },
        [&](const Call& call) { return origin(call.origin) + "\n" + to_string(call, names); },
        [&](const Control& control) {
          const auto body = [&](int id) { return to_string(program.bodies[id]); };
          return origin(control.origin) + "\n" +
                 to_string(control, mapped(control.bodies, body), names);
        });
  }
  return text;
}

}  // namespace tilefold::structured
