#include <charconv>

#include "deploy/c_model.h"

namespace tilefold {

int Setting::integer() const {
  int number = 0;
  const char* const end = value.data() + value.size();
  const auto parsed = std::from_chars(value.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    fail("the option {} must be an integer, but is {:?}", name, value);
  return number;
}

bool Setting::flag() const {
  if (value != "0" && value != "1") fail("the option {} must be 0 or 1, but is {:?}", name, value);
  return value == "1";
}

void Setting::refuse(std::string_view known) const {
  fail("there is no option {:?}; the options are {}", name, known);
}

std::vector<Setting> read_settings(const char* const* options) {
  std::vector<Setting> settings;
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::string text = *options;
    const std::size_t split = text.find('=');
    if (split == std::string::npos) fail("an option must be name=value, but is {:?}", text);
    settings.push_back({text.substr(0, split), text.substr(split + 1)});
  }
  return settings;
}

LoadOptions read_load_options(const char* const* options) {
  LoadOptions result;
  for (const Setting& setting : read_settings(options)) {
    if (setting.name == "threads") {
      result.threads = setting.integer();
    } else if (setting.name == "weights") {
      result.weights = setting.value;
    } else {
      setting.refuse("threads and weights");
    }
  }
  return result;
}

}  // namespace tilefold
