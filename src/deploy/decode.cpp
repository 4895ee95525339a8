#include <bit>
#include <map>
#include <set>
#include <utility>

#include "deploy/stored_members.h"
#include "support/error.h"

namespace tilefold {
namespace {

[[noreturn]] void refuse_damaged() { fail("the compiled library is damaged"); }

/// Undoes ImageWriter. It trusts what has passed its digest, since that comes with code to run.
class ImageReader {
 public:
  explicit ImageReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  void set_weights(Bytes weights) { weights_ = std::move(weights); }

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }

 private:
  template <typename T>
  void read(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(read_integer());
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([&](auto&... each) { (read(each), ...); }, stored::members(value));
    }
  }

  void read(double& value) { value = std::bit_cast<double>(read_integer()); }
  void read(std::string& text) { text = take(next<std::size_t>()); }

  template <typename T>
  void read(std::vector<T>& items) {
    items.resize(next<std::size_t>());
    for (T& item : items) read(item);
  }

  template <typename T, std::size_t N>
  void read(std::array<T, N>& items) {
    if (next<std::size_t>() != N) refuse_damaged();
    for (T& item : items) read(item);
  }

  void read(std::set<int>& items) {
    for (const int item : next<std::vector<int>>()) items.insert(item);
  }

  template <typename T>
  void read(std::map<int, T>& items) {
    for (auto left = next<std::size_t>(); left > 0; --left) read(items[next<int>()]);
  }

  template <typename T>
  void read(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }

  template <typename T>
  void read(std::shared_ptr<const T>& value) {
    if (next<bool>()) value = std::make_shared<const T>(next<T>());
  }

  template <typename... Kinds>
  void read(std::variant<Kinds...>& value) {
    auto left = next<std::size_t>();
    ((left-- == 0 ? void(value = next<Kinds>()) : void()), ...);
  }

  void read(Size& size) {
    const auto offset = next<std::int64_t>();
    size = Size(offset, next<std::vector<Term>>());
  }

  void read(Tensor& tensor) {
    if (!next<bool>()) return;
    const auto type = next<DType>();
    auto shape = next<std::vector<std::int64_t>>();
    const char* const start = weights_.view.data() + next<std::int64_t>();
    tensor = Tensor(type, std::move(shape), const_cast<char*>(start), weights_.owner);
  }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) refuse_damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::int64_t read_integer() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(take(1).front());
      bits |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return static_cast<std::int64_t>(bits >> 1U ^ (0 - (bits & 1U)));
    }
    refuse_damaged();
  }

  std::string_view rest_;
  Bytes weights_;
};

}  // namespace

Image decode_image(std::string_view bytes,
                   const std::function<Bytes(const std::string&)>& find_weights) {
  ImageReader reader(bytes);
  if (const auto version = reader.next<std::int64_t>(); version > stored::kVersion) {
    fail("the library has version {} of the format, but this tilefold reads up to {}", version,
         stored::kVersion);
  }
  const auto preface = reader.next<stored::Preface>();
  if (digest(reader.rest()) != preface.of_image) refuse_damaged();
  const Bytes weights = find_weights(preface.weights_file);
  if (digest(weights.view) != preface.of_weights) {
    if (preface.weights_file.empty()) refuse_damaged();
    fail("the file of weights is damaged, or was not written with this library");
  }
  let_go_of_pages(weights.owner);
  reader.set_weights(weights);
  return reader.next<Image>();
}

}  // namespace tilefold
