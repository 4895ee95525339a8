#include "graph/composites/products.h"

#include "graph/composites/shapes.h"
#include "support/containers.h"

namespace tilefold::graph {
namespace {

// A letter's label is its character code, and the axes under an ellipsis come after all letters.
constexpr int kFirstUnnamed = 128;

/// Labels for `count` broadcast axes. They count from the back, so that all operands line up.
Axes unnamed_labels(int count) {
  return mapped(axis_range(0, count), [&](int axis) { return kFirstUnnamed + count - 1 - axis; });
}

/// One operand's part of an equation, or the result's.
struct Subscripts {
  Axes letters;
  std::optional<int> ellipsis;  ///< how many letters come before it

  Axes labels(int unnamed) const {
    Axes result = letters;
    const Axes inserted = unnamed_labels(unnamed);
    result.insert(result.begin() + ellipsis.value_or(0), inserted.begin(), inserted.end());
    return result;
  }
};

std::vector<Subscripts> parse_subscripts(const Graph& graph, std::string_view text) {
  std::vector<Subscripts> terms(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == ',') {
      terms.emplace_back();
    } else if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      terms.back().letters.push_back(next);
    } else if (text.substr(at, 3) == "..." && !terms.back().ellipsis) {
      terms.back().ellipsis = length(terms.back().letters);
      at += 2;
    } else if (next != ' ') {
      graph.fail("the equation cannot be read from \"{}\" on", text.substr(at));
    }
  }
  return terms;
}

/// The result that `text` spells, or without one, the letters that are used once.
Subscripts result_subscripts(const Graph& graph, std::optional<std::string_view> text,
                             const std::vector<int>& uses) {
  if (!text) {
    Subscripts result{{}, 0};
    for (int letter = 0; letter < kFirstUnnamed; ++letter) {
      if (uses[letter] == 1) result.letters.push_back(letter);
    }
    return result;
  }
  const std::vector<Subscripts> terms = parse_subscripts(graph, *text);
  if (terms.size() != 1) graph.fail("the equation must have one result");
  Axes seen;
  for (const int letter : terms[0].letters) {
    if (uses[letter] == 0) graph.fail("no operand has the result's subscript {:c}", letter);
    if (contains(seen, letter)) graph.fail("the result has the subscript {:c} twice", letter);
    seen.push_back(letter);
  }
  return terms[0];
}

}  // namespace

Value matmul(Value a, Value b) {
  require_rank_at_least(a, 1, "the first operand");
  require_rank_at_least(b, 1, "the second operand");
  require_equal(a.graph(), a.size(-1), b.size(b.rank() == 1 ? 0 : -2),
                "the inner sizes must be equal");
  constexpr int kRow = 0, kInner = 1, kColumn = 2;
  Axes left = unnamed_labels(a.rank() - 2), right = unnamed_labels(b.rank() - 2);
  Axes result = left.size() > right.size() ? left : right;
  if (a.rank() > 1) {
    left.push_back(kRow);
    result.push_back(kRow);
  }
  left.push_back(kInner);
  right.push_back(kInner);
  if (b.rank() > 1) {
    right.push_back(kColumn);
    result.push_back(kColumn);
  }
  return contract({a, b}, {left, right}, result);
}

Value einsum(Graph& graph, std::string_view equation, const std::vector<Value>& operands) {
  const std::size_t arrow = equation.find("->");
  const std::vector<Subscripts> terms = parse_subscripts(graph, equation.substr(0, arrow));
  if (terms.size() != operands.size()) {
    graph.fail("the equation has {} operands, but {} are given", terms.size(), operands.size());
  }
  std::vector<Axes> labels;
  std::vector<int> uses(kFirstUnnamed);
  int most_unnamed = 0;
  for (int k = 0; k < length(terms); ++k) {
    const int unnamed = operands[k].rank() - length(terms[k].letters);
    if (unnamed < 0 || (unnamed > 0 && !terms[k].ellipsis)) {
      graph.fail("operand {} has rank {}, but the equation gives it {} subscripts", k,
                 operands[k].rank(), terms[k].letters.size());
    }
    for (const int letter : terms[k].letters) ++uses[letter];
    most_unnamed = std::max(most_unnamed, unnamed);
    labels.push_back(terms[k].labels(unnamed));
  }
  std::optional<std::string_view> spelled;
  if (arrow != std::string_view::npos) spelled = equation.substr(arrow + 2);
  const Subscripts result = result_subscripts(graph, spelled, uses);
  return contract(operands, labels, result.labels(result.ellipsis ? most_unnamed : 0));
}

}  // namespace tilefold::graph
