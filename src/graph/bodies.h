#pragma once

// What branches and loops share. A body is first built among the graph's own nodes, where it can
// use any of them and fold with them, and is then copied out.

#include <string_view>
#include <vector>

#include "graph/ops.h"

namespace tilefold::graph {

/// A body that is still the graph's nodes from `first` on.
struct Draft {
  NodeId first = 0;
  Values results;
  std::vector<Check> checks;
  bool can_run = true;
};

inline constexpr std::string_view kCarriedRule = "carried values must keep their types and shapes";

/// Fails if no further body may be opened.
void limit_nesting(Graph& graph);

Port port_of(Value value);

/// `value`, which is number `position` of a body's results, must have this type and shape.
void require_port(Value value, const Port& wanted, int position, std::string_view rule);

/// Adds the op, with the drafts for its bodies, and gives its results. Its operands are `leading`
/// and whatever else the bodies use from outside.
Values add_control(Graph& graph, op::Control control, const std::vector<Draft>& drafts,
                   const Values& leading);

/// What stands for each of a loop's `initial` values in its bodies.
Values carry(const Values& initial);

/// `add_control` for a loop. The last draft gives the next value for each of `carried`, and then
/// one for each of the results that `control` has so far. The loop's results are in that order too.
Values add_loop(Graph& graph, op::Control control, std::vector<Draft> drafts,
                const Values& carried);

template <typename T>
std::vector<T> picked(const std::vector<T>& items, const std::vector<int>& positions) {
  std::vector<T> chosen;
  if (items.empty()) return chosen;
  for (const int position : positions) chosen.push_back(items[position]);
  return chosen;
}

/// `values`, with `others` at `positions`.
Values replaced(Values values, const std::vector<int>& positions, const Values& others);

}  // namespace tilefold::graph
