#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/traced/script.h"

namespace tilefold::traced {

/// Writes a script. Each op is also applied at once to a graph that guesses nothing, so that its
/// types and shapes are known, and its mistakes are reported, while the user's line runs.
class Recording {
 public:
  /// Records a body: it is given the arguments, adds ops and gives the results.
  using Body = std::function<Ids(const Ids&)>;

  Recording() = default;
  Recording(const Recording&) = delete;

  Id add_input(std::string name, DType type, std::vector<formats::Dimension> shape);
  Ids add(std::string_view op, Ids operands, Attributes attributes, std::string origin,
          const std::vector<Body>& bodies = {});
  void add_output(std::string name, Id id);

  /// For its type and shape.
  Value value(Id id) const { return values_.at(id); }
  /// What the size `id` is in terms of the inputs' open axes, which are numbered in order. It is an
  /// Error if the program breaks a rule where those have the sizes `dims`.
  Size size_of_inputs(Id id, std::span<const std::int64_t> dims, std::string origin);

  /// Some mistakes show only now that nothing more is added.
  const Script& finished_script() const;

 private:
  Ids define(const Values& values);
  void require_usable(const Ids& ids, const std::string& origin) const;
  Values record(const Body& body, const Values& arguments, Region& region);

  graph::Graph graph_;
  Script script_;
  Values values_;                      // by id
  std::vector<bool> is_out_of_scope_;  // by id
  Region* current_ = &script_.main;
  bool is_broken_ = false;
};

}  // namespace tilefold::traced
