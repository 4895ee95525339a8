#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace tilefold::structured {

using NodeId = int;

/// A node's operands. Up to three stay off the heap: the fuser copies a body for each nest that it
/// inlines, and in a long graph's fragmented heap every allocation misses the cache.
class NodeIds {
 public:
  void push_back(NodeId id) {
    if (few_count_ < few_.size()) {
      few_[few_count_++] = id;
      return;
    }
    if (many_.empty()) many_.assign(few_.begin(), few_.end());
    many_.push_back(id);
  }

  std::size_t size() const { return many_.empty() ? few_count_ : many_.size(); }
  bool empty() const { return size() == 0; }
  NodeId* begin() { return many_.empty() ? few_.data() : many_.data(); }
  NodeId* end() { return begin() + size(); }
  const NodeId* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  const NodeId* end() const { return begin() + size(); }
  NodeId operator[](std::size_t position) const { return begin()[position]; }
  NodeId front() const { return *begin(); }
  NodeId back() const { return *(end() - 1); }

  bool operator==(const NodeIds& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<NodeId, 3> few_{};
  unsigned few_count_ = 0;
  std::vector<NodeId> many_;
};

}  // namespace tilefold::structured
