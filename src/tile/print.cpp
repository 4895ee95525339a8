#include <fmt/format.h>

#include <array>

#include "support/containers.h"
#include "support/overloaded.h"
#include "tile/ir.h"

namespace tilefold::tile {
namespace {

std::string buffer_name(int buffer) {
  if (buffer == kZeros) return "zeros";
  return buffer == kSharedMemory ? "shared" : fmt::format("m{}", buffer);
}

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  std::string run() && {
    write("function(");
    for (int buffer = 0; buffer < length(function_.buffers); ++buffer) {
      write("{}m{}: {}", buffer > 0 ? ", " : "", buffer, name(function_.buffers[buffer]));
    }
    write(") with {} lanes", function_.vector_lanes);
    print(function_.body, 0);
    write("\n");
    return fmt::to_string(text_);
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Args>(args)...);
  }

  /// Every function is printed, to tell it from others, and most of its text goes this quick way.
  template <typename... Parts>
  void put(const Parts&... parts) {
    (put_one(parts), ...);
  }
  void put_one(std::string_view text) { text_.append(text); }
  void put_one(int number) {
    const fmt::format_int digits(number);
    text_.append(digits.data(), digits.data() + digits.size());
  }

  void start_line(int indent) {
    text_.push_back('\n');
    for (int k = 0; k < indent; ++k) text_.push_back(' ');
  }

  void print_uses(const std::vector<ValueId>& values) {
    for (int i = 0; i < length(values); ++i) put(i > 0 ? ", %" : " %", values[i]);
  }

  void print_definitions(const std::vector<ValueId>& values) {
    for (int i = 0; i < length(values); ++i) {
      const auto [element, rows, lanes] = function_.types[values[i]];
      put(i > 0 ? ", %" : "%", values[i], ": ", name(element));
      if (rows * lanes > 1) put("[", rows, "x", lanes, "]");
    }
  }

  void print(const Op& op) {
    match(
        op, [&](Scalar value) { put(to_string(value)); },
        [&](Parameter parameter) {
          constexpr std::array kKinds{"size", "range", "block", "thread"};
          write("{} {}", kKinds[static_cast<int>(parameter.kind)], parameter.position);
        },
        [&](Iota) { write("iota"); }, [&](Expand) { write("expand"); },
        [&](ScalarOp scalar_op) { put(info(scalar_op).name); },
        [&](Load load) { write("load {}", buffer_name(load.buffer)); },
        [&](LoadTransposed load) { write("load transposed {}", buffer_name(load.buffer)); },
        [&](Gather gather) { write("gather {}", buffer_name(gather.buffer)); },
        [&](Store store) { write("store {}", buffer_name(store.buffer)); },
        [&](StorePastCache store) { write("store past cache {}", buffer_name(store.buffer)); },
        [&](StoreTransposed store) { write("store transposed {}", buffer_name(store.buffer)); },
        [&](Distance distance) {
          write("distance m{} to {}", distance.from, buffer_name(distance.to));
        },
        [&](Prefetch prefetch) { write("prefetch {}", buffer_name(prefetch.buffer)); },
        [&](Fold) { write("fold"); }, [&](FoldWarp) { write("fold warp"); },
        [&](Barrier) { write("barrier"); }, [&](Loop loop) { write("loop by {}", loop.step); },
        [&](If) { write("if"); });
    // Every NaN prints alike, and this text is what tells functions apart.
    const auto* value = std::get_if<Scalar>(&op);
    if (value && value->as_double() != value->as_double()) write("({:#x})", value->bits);
  }

  void print(const Region& region, int indent) {
    write(" {{");
    if (!region.parameters.empty()) {
      write(" (");
      print_definitions(region.parameters);
      write(")");
    }
    for (const Instruction& instruction : region.instructions) {
      start_line(indent + 2);
      print_definitions(instruction.results);
      if (!instruction.results.empty()) put(" = ");
      print(instruction.op);
      print_uses(instruction.operands);
      for (const Region& inner : instruction.regions) print(inner, indent + 2);
    }
    if (!region.yields.empty()) {
      write("\n{:{}}yield", "", indent + 2);
      print_uses(region.yields);
    }
    write("\n{:{}}}}", "", indent);
  }

  const Function& function_;
  fmt::memory_buffer text_;
};

}  // namespace

std::string to_string(const Function& function) { return Printer(function).run(); }

}  // namespace tilefold::tile
