// `dense<...>` and `dense_resource<...>`. Nothing is allocated before the text has shown that it
// has that many elements.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/mlir/reader.h"
#include "support/containers.h"

namespace tilefold::mlir {
namespace {

constexpr std::size_t kAlignmentBytes = 4;  // with which a resource starts
constexpr std::uint8_t kNoDigit = 0x10;

constexpr std::array<std::uint8_t, 256> kDigitValues = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (std::uint8_t value = 0; value < 16; ++value) {
    values["0123456789abcdef"[value]] = values["0123456789ABCDEF"[value]] = value;
  }
  return values;
}();

/// A string such as "0x0000803F", which is decoded piece by piece.
class Hex {
 public:
  Hex(const Lexer& lexer, const Token& string) : lexer_(lexer), position_(string.position) {
    if (!string.text.starts_with("\"0x") || string.text.size() % 2 != 0) fail();
    digits_ = string.text.substr(3, string.text.size() - 4);
  }

  std::size_t bytes() const { return digits_.size() / 2; }

  void decode(std::size_t first, std::size_t count, void* into) const {
    const auto* digits = reinterpret_cast<const std::uint8_t*>(digits_.data()) + 2 * first;
    auto* bytes = static_cast<std::uint8_t*>(into);
    unsigned seen = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const unsigned high = kDigitValues[digits[2 * i]], low = kDigitValues[digits[2 * i + 1]];
      seen |= high | low;
      bytes[i] = high << 4U | low;
    }
    if (seen >= kNoDigit) fail();
  }

  std::uint64_t word(std::size_t first, std::size_t count) const {
    std::uint64_t value = 0;
    decode(first, count, &value);
    return value;
  }

 private:
  [[noreturn]] void fail() const {
    lexer_.fail(position_, "this string must be 0x and then pairs of hex digits");
  }

  const Lexer& lexer_;
  Position position_;
  std::string_view digits_;
};

/// An element takes whole bytes: one for i4, six for i48.
std::size_t written_bytes(const ElementType& type) { return (type.bits + 7) / 8; }

/// Elements for `layout`, a tensor that has none yet.
Tensor decode(const Hex& hex, std::size_t first, const ElementType& type, const Tensor& layout) {
  Tensor tensor(layout.type(), layout.shape());
  if (type.bits == 8 * size_of(tensor.type())) {
    hex.decode(first, tensor.bytes(), tensor.data());
    return tensor;
  }
  const std::size_t width = written_bytes(type);
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const std::uint64_t word = hex.word(first + i * width, width);
    from_low_bits(tensor.type(), type.bits, word).write(tensor.data(), i);
  }
  return tensor;
}

Tensor decode_bits(const Hex& hex, const Tensor& layout) {
  Tensor tensor(DType::Bool, layout.shape());
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    tensor.data<std::uint8_t>()[i] = (hex.word(i / 8, 1) >> (i % 8)) & 1U;
  }
  return tensor;
}

/// The parts of one constant, once its type is known.
class Elements {
 public:
  Elements(const Lexer& start, const Type& type, Tensor layout)
      : lexer_(start), position_(start.position()), type_(type), layout_(std::move(layout)) {}

  /// `text_bytes` bounds how many elements the text can hold.
  Tensor dense(std::size_t text_bytes) {
    Tensor tensor = lexer_.at(Token::Kind::String) ? from_hex()
                    : lexer_.at("[")               ? from_lists(text_bytes)
                    : lexer_.at(">")               ? from_nothing()
                                                   : from_one();
    lexer_.expect(">");
    return layout_.count() == 0 ? Tensor(layout_.type(), layout_.shape()) : tensor;
  }

  Tensor resource(Reader& reader) {
    const std::string name = lexer_.take_name();
    lexer_.expect(">");
    Reader::Resource* resource = reader.resource(name);
    if (resource == nullptr) {
      fail(
          fmt::format("the weights `{}` were left out of this file; print it again without "
                      "--mlir-elide-elementsattrs-if-larger, "
                      "--mlir-elide-resource-strings-if-larger or --mlir-print-local-scope",
                      abridged(name)));
    }
    const Hex hex(lexer_, resource->hex);
    require_bytes(hex.bytes() - std::min(hex.bytes(), kAlignmentBytes));
    Tensor& decoded = resource->decoded[{layout_.type(), type_.element.bits}];
    if (layout_.count() == 0) return {layout_.type(), layout_.shape()};
    if (decoded.count() == 0) decoded = decode(hex, kAlignmentBytes, type_.element, layout_);
    return {layout_.type(), layout_.shape(), decoded.data(), decoded.owner()};
  }

 private:
  [[noreturn]] void fail(std::string_view message) const { lexer_.fail(position_, message); }

  [[noreturn]] void fail_too_few() const {
    fail(fmt::format("there are too few elements for {}", to_string(type_)));
  }

  void require_bytes(std::size_t bytes) const {
    const std::size_t needed = layout_.count() * written_bytes(type_.element);
    if (bytes == needed) return;
    fail(
        fmt::format("{} takes {} bytes, but the constant has {}", to_string(type_), needed, bytes));
  }

  Tensor from_nothing() const {
    if (layout_.count() != 0) fail_too_few();
    return layout_;
  }

  Tensor from_one() {
    Tensor splat(layout_.type(), {});
    to_scalar(lexer_, parse_literal(lexer_), type_.element).write(splat.data(), 0);
    return splat;
  }

  Tensor from_hex() {
    const Hex hex(lexer_, lexer_.take());
    // MLIR 22 and before pack eight i1 into a byte.
    const auto packed_bytes = (static_cast<std::size_t>(layout_.count()) + 7) / 8;
    if (layout_.type() == DType::Bool && hex.bytes() == packed_bytes) {
      return decode_bits(hex, layout_);
    }
    if (hex.bytes() == written_bytes(type_.element)) {
      return decode(hex, 0, type_.element, Tensor(layout_.type(), {}, nullptr));
    }
    require_bytes(hex.bytes());
    return decode(hex, 0, type_.element, layout_);
  }

  Tensor from_lists(std::size_t text_bytes) {
    if (static_cast<std::size_t>(layout_.count()) > text_bytes) fail_too_few();
    const Tensor tensor(layout_.type(), layout_.shape());
    std::int64_t filled = 0;
    take_list(tensor, 0, filled);
    return tensor;
  }

  void take_list(const Tensor& tensor, int axis, std::int64_t& filled) {
    if (axis == length(tensor.shape())) {
      to_scalar(lexer_, parse_literal(lexer_), type_.element).write(tensor.data(), filled++);
      return;
    }
    const Position start = lexer_.position();
    const std::int64_t size = tensor.shape()[axis];
    const auto refuse = [&](std::string_view count) {
      lexer_.fail(start, fmt::format("axis {} of {} has size {}, but this list is {}", axis,
                                     to_string(type_), size, count));
    };
    std::int64_t taken = 0;
    lexer_.expect("[");
    lexer_.list("]", [&] {
      if (taken++ == size) refuse("longer");
      take_list(tensor, axis + 1, filled);
    });
    if (taken < size) refuse("shorter");
  }

  Lexer lexer_;
  Position position_;
  const Type& type_;
  Tensor layout_;  ///< the type and shape, without elements
};

Tensor layout_of(const Lexer& lexer, Position position, const Type& type) {
  if (!type.shape || contains(*type.shape, kDynamic)) {
    lexer.fail(position,
               fmt::format("a constant needs a fixed shape, but has type {}", to_string(type)));
  }
  if (!type.element.storage) {
    lexer.fail(position,
               fmt::format("element type {} is unsupported", abridged(type.element.name)));
  }
  try {
    return {*type.element.storage, *type.shape, nullptr};
  } catch (const Error& error) {
    lexer.fail(position, error.what());
  }
}

}  // namespace

bool at_constant(const Lexer& lexer) { return lexer.at("dense") || lexer.at("dense_resource"); }

Constant parse_constant(Reader& reader) {
  const bool is_resource = reader.take().text == "dense_resource";
  // The type comes last, so the elements are read on a second visit.
  Lexer start = reader;
  start.expect("<");
  reader.skip_group();
  reader.expect(":");
  const Position position = reader.position();
  const Type type = parse_type(reader);
  Elements elements(start, type, layout_of(reader, position, type));
  return {type, is_resource ? elements.resource(reader)
                            : elements.dense(position.offset - start.position().offset)};
}

}  // namespace tilefold::mlir
