// MLIR text, mutated mostly by tokens and lines, so that it still parses.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "formats/mlir/recognize.h"
#include "formats/tosa/read.h"
#include "harness.h"

namespace tilefold::fuzz {
namespace {

using Pieces = std::vector<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return std::isalnum(c & 0xFF) != 0 || c == '_' || c == '.'; }

/// What follows each `start` in `text`, with it, for as long as `belongs` holds.
Pieces runs(std::string_view text, std::string_view start, bool (*belongs)(char)) {
  Pieces found;
  for (std::size_t at = 0; (at = text.find(start, at)) < text.size();) {
    std::size_t end = at + start.size();
    while (end < text.size() && belongs(text[end])) ++end;
    if (end > at) found.push_back(text.substr(at, end - at));
    at = std::max(end, at + 1);
  }
  return found;
}

Pieces lines(std::string_view text) {
  return runs(text, "\n", [](char c) { return c != '\n'; });
}
Pieces tensor_types(std::string_view text) {
  return runs(text, "tensor<", [](char c) { return c != '>'; });
}
Pieces values(std::string_view text) { return runs(text, "%", is_in_word); }

/// Not those in names, such as `f32` and `%1`.
Pieces numbers(std::string_view text) {
  Pieces found = runs(text, "", [](char c) { return is_digit(c) || c == '-' || c == '?'; });
  std::erase_if(found, [&](std::string_view number) {
    const char before = number.data() == text.data() ? ' ' : number.data()[-1];
    return number == "-" || (before != 'x' && (is_in_word(before) || before == '%'));
  });
  return found;
}

std::string replaced(std::string_view text, std::string_view piece, std::string_view by) {
  const std::size_t at = piece.data() - text.data();
  return fmt::format("{}{}{}", text.substr(0, at), by, text.substr(at + piece.size()));
}

/// A value's type is repeated at each use, so one change alone is refused early.
std::string replaced_everywhere(std::string_view text, std::string_view piece,
                                std::string_view by) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(piece)) != text.npos;) {
    result.append(text.substr(0, at)).append(by);
    text.remove_prefix(at + piece.size());
  }
  return result.append(text);
}

std::string_view any_element(Random& random) {
  static constexpr std::array kElements{"f32", "f16", "bf16", "f64", "i1",   "i4",   "i8",   "i16",
                                        "i32", "i48", "i64",  "ui8", "ui16", "ui64", "index"};
  return random.pick(kElements);
}

std::string changed_type(std::string_view type, Random& random) {
  const std::size_t element =
      type.ends_with("index") ? type.size() - 5 : type.find_last_of("x<") + 1;
  const Pieces sizes = numbers(type.substr(0, element));
  const std::string size = random.one_in(4) ? "?" : fmt::to_string(random.integer() & INT64_MAX);
  if (random.one_in(4)) return replaced(type, type.substr(element), any_element(random));
  if (sizes.empty() || random.one_in(6)) return replaced(type, type.substr(element, 0), size + "x");
  const std::string_view old = random.pick(sizes);
  if (random.one_in(6)) return replaced(type, {old.data(), old.size() + 1}, "");
  return replaced(type, old, size);
}

std::string mutated(std::string text, Random& random) {
  static const std::vector<tosa::SupportedOp> kOps = tosa::supported_ops();
  const auto any = [&](const Pieces& pieces) {
    return pieces.empty() ? std::string_view(text) : random.pick(pieces);
  };
  switch (random.below(12)) {
    case 0:
    case 1:
    case 2: return replaced(text, any(numbers(text)), fmt::to_string(random.integer()));
    case 3:
    case 4: {
      const std::string_view type = any(tensor_types(text));
      return replaced_everywhere(text, fmt::format("{}>", type), changed_type(type, random) + ">");
    }
    case 5: return replaced_everywhere(text, any_element(random), any_element(random));
    case 6: return replaced(text, any(values(text)), any(values(text)));
    case 7: return replaced(text, any(runs(text, "tosa.", is_in_word)), random.pick(kOps).name);
    case 8: return replaced(text, any(lines(text)), random.one_in(2) ? "" : any(lines(text)));
    case 9: {
      const std::string_view item =
          any(runs(text, ",", [](char c) { return c == ' ' || is_in_word(c); }));
      return replaced(text, item, random.one_in(2) ? "" : fmt::format("{0}{0}", item));
    }
    default: mutate_bytes(text); return text;
  }
}

}  // namespace

void try_input(std::string_view bytes) {
  mlir::refuse_binary(bytes);
  mlir::starts_as_text(bytes);
  lower_model(tosa::read({bytes}, ""), bytes.size());
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  Random random(seed);
  return hand_back(mutated(std::string(as_text(data, size)), random), data, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tilefold::fuzz
