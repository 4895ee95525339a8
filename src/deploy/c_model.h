#pragma once

// What the C functions that make a model share.

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "deploy/callable.h"
#include "tilefold/c.h"

namespace tilefold {

/// Sets `*model` to what `make` gives, or to null, and returns as the C interface does.
const char* give_to_c(tilefold_model** model,
                      const std::function<std::shared_ptr<const Callable>()>& make);

/// One of the strings "name=value".
struct Setting {
  std::string name, value;

  int integer() const;
  bool flag() const;
  [[noreturn]] void refuse(std::string_view known) const;
};

std::vector<Setting> read_settings(const char* const* options);
LoadOptions read_load_options(const char* const* options);

}  // namespace tilefold
