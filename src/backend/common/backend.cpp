#include "backend/common/backend.h"

#include "support/containers.h"
#include "support/hash.h"

namespace tilefold {

std::vector<void*> Backend::compile(const tile::Schedule& schedule,
                                    const std::vector<int>& functions, const Poll& poll) {
  const auto texts =
      mapped(functions, [&](int function) { return to_string(schedule.functions[function]); });
  const std::scoped_lock lock(mutex_);
  std::vector<int> missing;
  std::set<std::string_view> seen;
  for (int i = 0; i < length(functions); ++i) {
    if (!by_text_.contains(texts[i]) && seen.insert(texts[i]).second) missing.push_back(i);
  }
  if (!missing.empty()) {
    const std::vector<Job> jobs = mapped(missing, [&](int i) {
      return Job{&schedule.functions[functions[i]], "kernel_" + to_hex(digest(texts[i]))};
    });
    Progress progress(poll);
    const std::vector<void*> code = load(jobs, progress);
    for (int k = 0; k < length(missing); ++k) {
      by_text_[texts[missing[k]]] = code[k];
      variants_.insert(to_string(schedule.functions[schedule.leaders[functions[missing[k]]]]));
    }
    compiled_variants_ = length(variants_);
  }
  return mapped(texts, [&](const std::string& text) { return by_text_.at(text); });
}

}  // namespace tilefold
