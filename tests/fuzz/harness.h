#pragma once

// What the fuzzers share. An Error is a right answer to any input. Whatever else is thrown ends the
// process, as do a sanitizer's report and too much work.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>

#include "formats/common/model.h"

namespace tilefold::fuzz {

/// Each fuzzer defines this.
void try_input(std::string_view bytes);

/// Takes a model down to the structured level, with made-up inputs where it asks for them.
void lower_model(const formats::Model& model, std::size_t seed);

/// A new folder, which goes when the process ends.
const std::filesystem::path& private_folder();

class Random {
 public:
  explicit Random(std::size_t seed) : engine_(seed) {}

  std::size_t below(std::size_t end) { return engine_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  auto& pick(auto&& items) { return items[below(std::size(items))]; }
  /// Mostly small, and otherwise at the edge of some type.
  std::int64_t integer();
  double real();

 private:
  std::minstd_rand engine_;
};

/// By libFuzzer's own mutations, which draw on the dictionary.
void mutate_bytes(std::string& bytes);

/// Copies as much of a mutator's result as there is room for, and gives its size.
std::size_t hand_back(std::string_view bytes, std::uint8_t* into, std::size_t room);

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace tilefold::fuzz
