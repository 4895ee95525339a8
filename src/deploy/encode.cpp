#include <bit>
#include <map>
#include <utility>

#include "deploy/stored_members.h"
#include "shape/integers.h"
#include "support/memory.h"

namespace tilefold {
namespace {

class ImageWriter {
 public:
  template <typename T>
  void write(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      write_integer(static_cast<std::int64_t>(value));
    } else if constexpr (std::ranges::range<T>) {
      write(value.size());
      for (const auto& item : value) write(item);
    } else if constexpr (requires { value.operator bool(); }) {
      write(static_cast<bool>(value));
      if (value) write(*value);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([&](const auto&... each) { (write(each), ...); },
                 stored::members(const_cast<T&>(value)));
    }
  }

  void write(double value) { write_integer(std::bit_cast<std::int64_t>(value)); }

  void write(const std::string& text) {
    write(text.size());
    result_.bytes += text;
  }

  template <typename Key, typename Value>
  void write(const std::pair<Key, Value>& entry) {
    write(entry.first);
    write(entry.second);
  }

  template <typename... Kinds>
  void write(const std::variant<Kinds...>& value) {
    write(value.index());
    std::visit([&](const auto& kind) { write(kind); }, value);
  }

  void write(const Size& size) {
    write(size.offset());
    write(size.terms());
  }

  void write(const Tensor& tensor) {
    write(tensor.count() > 0);
    if (tensor.count() == 0) return;
    write(tensor.type());
    write(tensor.shape());
    write(place_of({tensor.data<char>(), tensor.bytes()}));
  }

  EncodedImage result() && { return std::move(result_); }

 private:
  /// Seven bits to a byte, the sign lowest.
  void write_integer(std::int64_t value) {
    std::uint64_t bits = static_cast<std::uint64_t>(value) << 1U ^ (value < 0 ? ~0ULL : 0);
    for (; bits >= 0x80; bits >>= 7U) result_.bytes += static_cast<char>(bits | 0x80U);
    result_.bytes += static_cast<char>(bits);
  }

  /// The rungs share their constants.
  std::int64_t place_of(std::string_view elements) {
    static constexpr char kZeros[kCacheLineBytes] = {};
    const auto [entry, is_new] = places_.emplace(digest(elements), weights_bytes_);
    if (is_new) {
      const auto bytes = static_cast<std::int64_t>(elements.size());
      const std::int64_t padded = round_up(bytes, kCacheLineBytes);
      result_.weights.push_back(elements);
      result_.weights.emplace_back(kZeros, padded - bytes);
      weights_bytes_ += padded;
    }
    return entry->second;
  }

  EncodedImage result_;
  std::map<Digest, std::int64_t> places_;
  std::int64_t weights_bytes_ = 0;
};

}  // namespace

EncodedImage encode(const Image& image) {
  ImageWriter body, head;
  body.write(image);
  EncodedImage encoded = std::move(body).result();
  head.write(stored::kVersion);
  head.write(stored::Preface{digest(encoded.bytes), digest(encoded.weights), image.weights_file});
  encoded.bytes.insert(0, std::move(head).result().bytes);
  return encoded;
}

}  // namespace tilefold
