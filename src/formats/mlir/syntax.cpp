#include "formats/mlir/syntax.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilefold::mlir {
namespace {

constexpr std::size_t kContextBytes = 80;

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// The line around `position`, and a caret under it. A line of weights can be megabytes long.
std::string excerpt(std::string_view text, Position position) {
  std::string_view before = text.substr(0, position.offset);
  before.remove_prefix(before.size() - (position.column - 1));
  std::string_view after = text.substr(position.offset, kContextBytes + 1);
  after = after.substr(0, after.find_first_of("\r\n"));
  std::string line = "  ";
  if (before.size() > kContextBytes) {
    before.remove_prefix(before.size() - kContextBytes);
    while (!before.empty() && continues_character(before.front())) before.remove_prefix(1);
    line += "...";
  }
  line += before;
  const std::size_t width = line.size() - std::ranges::count_if(line, continues_character);
  const bool is_cut = after.size() > kContextBytes;
  while (is_cut && after.size() > 1 && continues_character(after.back())) after.remove_suffix(1);
  line += after.substr(0, after.size() - (is_cut ? 1 : 0));
  if (is_cut) line += "...";
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' || byte == 127; }, ' ');
  return fmt::format("{}\n{}^", line, std::string(width, ' '));
}

std::string spelled(const ElementType& type) {
  if (!type.quantization) return type.name;
  const auto& [axis, scales, zero_points] = *type.quantization;
  return axis ? fmt::format("!quant.uniform<{}:...:{}, {{...}}>", type.name, *axis)
              : fmt::format("!quant.uniform<{}:..., {}:{}>", type.name, scales[0], zero_points[0]);
}

}  // namespace

SourceError::SourceError(std::string_view text, Position position, std::string_view message)
    : PlacedError(fmt::format("{}:{}: {}\n{}", position.line, position.column, message,
                              excerpt(text, position))) {}

void fail_at(const Module& module, Position position, std::string_view message) {
  throw SourceError(module.text.view, position, message);
}

std::string to_string(const Type& type) {
  const std::string element = spelled(type.element);
  if (type.kind == Type::Kind::Element) return element;
  if (!type.shape) return fmt::format("tensor<*x{}>", element);
  if (type.kind == Type::Kind::Shape) return fmt::format("!tosa.shape<{}>", type.shape->front());
  std::string sizes;
  for (const std::int64_t size : *type.shape) {
    sizes += size == kDynamic ? "?x" : fmt::format("{}x", size);
  }
  return fmt::format("tensor<{}{}>", sizes, element);
}

const Attribute* find(const Dictionary& dictionary, std::string_view name) {
  const auto found = std::ranges::find(dictionary, name, &NamedAttribute::name);
  return found == dictionary.end() ? nullptr : &found->attribute;
}

}  // namespace tilefold::mlir
