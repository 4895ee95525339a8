#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tilefold::onnx {

/// Steps through the fields of a protobuf message. Damage is a protozero::exception, which includes
/// the wrong wire type: protozero itself only asserts that.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  std::string_view bytes() {
    expect(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  /// `T` is float, double, or int64_t for any varint.
  template <typename T = std::int64_t>
  T number() {
    if constexpr (std::is_same_v<T, float>) {
      expect(protozero::pbf_wire_type::fixed32);
      return reader_.get_float();
    } else if constexpr (std::is_same_v<T, double>) {
      expect(protozero::pbf_wire_type::fixed64);
      return reader_.get_double();
    } else {
      expect(protozero::pbf_wire_type::varint);
      return reader_.get_int64();
    }
  }

  /// Appends the numbers of a repeated field, packed or not.
  template <typename T>
  void append_to(std::vector<T>& numbers) {
    const auto append_all = [&](const auto& packed) {
      for (const T number : packed) numbers.push_back(number);
    };
    if (!reader_.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
      numbers.push_back(number<T>());
    } else if constexpr (std::is_same_v<T, float>) {
      append_all(reader_.get_packed_float());
    } else if constexpr (std::is_same_v<T, double>) {
      append_all(reader_.get_packed_double());
    } else {
      append_all(reader_.get_packed_int64());
    }
  }

 private:
  void expect(protozero::pbf_wire_type type) const {
    if (!reader_.has_wire_type(type)) throw protozero::unknown_pbf_wire_type_exception();
  }

  protozero::pbf_reader reader_;
};

}  // namespace tilefold::onnx
