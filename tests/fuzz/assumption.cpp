// Each line is an assumption about the same few sizes.

#include "shape/assumption.h"

#include "harness.h"

void tilefold::fuzz::try_input(std::string_view bytes) {
  Facts facts;
  std::vector<NamedSize> axes;
  for (const char* name : {"n", "m", "d", "n", "x.0", "a b"})
    axes.push_back({name, facts.add_dim(name, name)});
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    assume(facts, line, axes);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }

  Random random(bytes.size());
  std::vector<std::int64_t> dims;
  for (const NamedSize& axis : axes) {
    facts.simplify(axis.size);
    dims.push_back(std::max<std::int64_t>(random.integer(), 0));
  }
  if (const Check* failure = facts.first_failure(dims)) facts.explain(*failure, dims);
}
