#include "formats/npy/codec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/containers.h"
#include "support/error.h"
#include "support/limits.h"

namespace tilefold::npy {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
constexpr std::uint32_t kMaxHeaderBytes = 1U << 20U;
constexpr auto kTypeCodes = std::to_array<std::string_view>(  // by DType
    {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8"});

struct Header {
  DType type;
  bool big_endian;
  bool fortran_order;
  std::vector<std::int64_t> shape;
};

/// Reads a header's text, which is a Python dict such as
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::int64_t>> shape;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records, but only arrays of plain numbers can be read");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = sizes();
      } else {
        damaged();
      }
    });
    if (!descr || !fortran_order || !shape) damaged();
    const int type = position(kTypeCodes, descr->substr(descr->find_first_of("<>|=") == 0 ? 1 : 0));
    if (type < 0) {
      fail(
          "its element type is '{}', but only bools, integers and floats of up to 64 bits can be "
          "read",
          *descr);
    }
    return {static_cast<DType>(type), descr->starts_with('>'), *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void damaged() { fail("its header is damaged"); }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  template <typename Item>
  void sequence(std::string_view open, std::string_view close, Item&& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  std::vector<std::int64_t> sizes() {
    std::vector<std::int64_t> shape;
    sequence("(", ")", [&] {
      skip_spaces();
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) damaged();
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marked its long integers
      shape.push_back(size);
    });
    if (length(shape) > kMaxRank) {
      fail("its rank is {}, but the limit is {}", shape.size(), kMaxRank);
    }
    return shape;
  }

  std::string_view rest_;
};

void read_exactly(const Reader& read, void* buffer, std::size_t bytes, std::string_view what) {
  const std::size_t found = bytes == 0 ? 0 : read(buffer, bytes);
  if (found != bytes)
    fail("it is cut short: {} of the {} bytes of {} are there", found, bytes, what);
}

Header read_header(const Reader& read) {
  std::string start(kMagic.size() + 2, '\0');
  if (read(start.data(), start.size()) != start.size() || !start.starts_with(kMagic)) {
    fail("it is not a .npy file{}", start.starts_with("PK") ? ", but an archive such as .npz" : "");
  }
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) fail("its format version is {}, but 1 to 3 are known", version);
  std::uint32_t bytes = 0;
  read_exactly(read, &bytes, version == 1 ? 2 : 4, "its header's length");
  if (bytes > kMaxHeaderBytes) fail("its header is damaged");
  std::string text(bytes, '\0');
  read_exactly(read, text.data(), bytes, "its header");
  return HeaderParser(text).parse();
}

void swap_bytes(const Tensor& tensor) {
  const int width = size_of(tensor.type());
  auto* element = tensor.data<std::byte>();
  for (std::int64_t i = 0; i < tensor.count(); ++i, element += width) {
    std::reverse(element, element + width);
  }
}

/// `stored` holds its elements with the first axis varying fastest.
Tensor to_row_major(const Tensor& stored) {
  Tensor result(stored.type(), stored.shape());
  if (stored.count() == 0) return result;
  const std::vector<std::int64_t>& shape = stored.shape();
  const int width = size_of(stored.type());
  std::vector<std::int64_t> index(shape.size()), strides{width};
  for (const std::int64_t size : shape) strides.push_back(strides.back() * size);
  std::int64_t offset = 0;
  for (std::int64_t i = 0; i < stored.count(); ++i) {
    std::copy_n(stored.data<std::byte>() + offset, width, result.data<std::byte>() + i * width);
    for (int axis = length(shape) - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis + 1];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace

Tensor decode(const Reader& read) {
  const Header header = read_header(read);
  const Tensor tensor(header.type, header.shape);
  read_exactly(read, tensor.data(), tensor.bytes(), "its elements");
  // Reading to the very end is also what makes an archive test its checksum.
  if (char next = 0; read(&next, 1) != 0) fail("it has more bytes than its shape calls for");
  if (header.big_endian) swap_bytes(tensor);
  return header.fortran_order ? to_row_major(tensor) : tensor;
}

std::string encode_header(const Tensor& tensor) {
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      size_of(tensor.type()) == 1 ? '|' : '<', kTypeCodes[static_cast<int>(tensor.type())],
      fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  const std::size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace tilefold::npy
