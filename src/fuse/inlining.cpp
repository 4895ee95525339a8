#include "fuse/inlining.h"

#include <algorithm>
#include <set>

#include "fuse/axis_order.h"
#include "fuse/costs.h"
#include "fuse/merge.h"
#include "fuse/rewrite.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Buffer;
using structured::Program;
using structured::Reducer;

/// A gather along the last axis goes lane by lane.
constexpr int kElementGatherCost = 2 * kMostPackedCost;

/// An elementwise nest together with the producers that only it uses, which will follow it.
struct Cone {
  int cost = 0;
  int operands = 0;          ///< loads as large as the result
  bool is_epilogue = false;  ///< whether one of those is a reduction's result
  bool is_of_sizes =
      false;  ///< whether it is one value made of sizes alone, which no loop recomputes
};

/// How the consumers of a buffer load it.
struct Uses {
  int sites = 0;
  double repeats = 0;  ///< how many times an element is loaded
};

bool has_sweep(const Nest& nest) { return reduced_axes(nest).any(); }

/// The axes at each point of which a node is evaluated.
AxisSet scope(const Nest& nest, NodeId node) {
  const AxisSet reduced = reduced_axes(nest);
  const bool in_sweep = reduced.any() && (dependence(nest)[node] & reduced).any();
  return in_sweep ? all_axes(nest) : kept_axes(nest);
}

/// Whether the nest only moves elements: all it does besides loading is pick one of several.
bool is_view(const Nest& nest) {
  return std::ranges::all_of(nest.body, [&](const structured::Node& node) {
    return cost(node) == 0 ||
           (node.operands.size() == 3 &&
            std::holds_alternative<structured::Holds>(nest.body[node.operands.front()].op));
  });
}

/// Whether all its loads are strided, with no condition and no gathered index.
bool has_simple_loads(const Nest& nest) {
  return std::ranges::all_of(nodes_of<Load>(nest), [&](NodeId id) {
    return load_at(nest, id).predicate.empty() && nest.body[id].operands.empty();
  });
}

bool fits(const Nest& merged, const Nest& before) {
  return merged.body.size() <= std::max(kMostBodyNodes, before.body.size()) &&
         length(merged.stores) <= std::max(kMostStores, length(before.stores)) &&
         length(merged.origins) <= kMostOrigins &&
         length(merged.axes) <= std::max(kMostAxes, length(before.axes));
}

class Inliner {
 public:
  Inliner(Program& program, const std::vector<bool>& is_constant, const Settings& settings)
      : program_(program),
        is_constant_(is_constant),
        settings_(settings),
        steps_(program.steps.size()),
        readers_(program.buffers.size()),
        writers_(program.buffers.size()),
        cones_(program.steps.size()) {
    for (int at = 0; at < length(steps_); ++at) place(at, std::move(program.steps[at]));
    for (int at = 0; at < length(steps_); ++at) measure_cone(at);
  }

  void run() {
    for (int at = length(steps_) - 1; at >= 0; --at) {
      for (const BufferId buffer : buffers_written(step_at(at))) {
        if (*writers_[buffer].rbegin() == at) merge_readers(buffer);
      }
      if (nest_at(at)) spell_out_readers(at);
      if (nest_at(at)) dissolve(at);
      settings_.poll();
    }
    for (const BufferId input : program_.inputs) merge_readers(input);
    program_.steps.clear();
    for (std::optional<structured::Step>& step : steps_) {
      if (step) program_.steps.push_back(std::move(*step));
    }
  }

 private:
  const structured::Step& step_at(int at) const { return steps_[at].value(); }
  const Nest* nest_at(int at) const { return std::get_if<Nest>(&step_at(at)); }
  bool is_constant_step(int at) const { return is_constant_[buffers_written(step_at(at)).front()]; }

  void remove(int at) {
    if (!steps_[at]) return;
    for (const BufferId buffer : buffers_read(step_at(at))) readers_[buffer].erase(at);
    for (const BufferId buffer : buffers_written(step_at(at))) writers_[buffer].erase(at);
    steps_[at].reset();
  }

  void place(int at, structured::Step step) {
    remove(at);
    for (const BufferId buffer : buffers_read(step)) readers_[buffer].insert(at);
    for (const BufferId buffer : buffers_written(step)) writers_[buffer].insert(at);
    steps_[at] = std::move(step);
  }

  void measure_cone(int at) {
    const Nest* nest = nest_at(at);
    if (!nest) return;
    Cone& cone = cones_[at];
    for (const structured::Node& node : nest->body) {
      const auto* load = std::get_if<Load>(&node.op);
      const bool gathers_elements = load && !load->access.dims.empty() &&
                                    uses(load->access.dims.back().index, Symbol::Kind::Node);
      cone.cost += gathers_elements ? kElementGatherCost : cost(node);
    }
    cone.is_of_sizes =
        nest->axes.empty() && std::ranges::all_of(buffers_read(*nest), [&](BufferId buffer) {
          return writers_[buffer].size() == 1 && cones_[*writers_[buffer].begin()].is_of_sizes;
        });
    const double points = estimated_volume(*nest, kept_axes(*nest));
    for (const BufferId buffer : buffers_read(step_at(at))) {
      if (estimate(program_.buffers[buffer].count) * kAboutOnce < points) continue;
      const bool is_private = readers_[buffer].size() == 1 && writers_[buffer].size() == 1;
      const Nest* producer = is_private ? nest_at(*writers_[buffer].begin()) : nullptr;
      Cone upstream{.operands = 1, .is_epilogue = producer != nullptr};
      if (producer && !has_sweep(*producer)) upstream = cones_[*writers_[buffer].begin()];
      cone.cost += upstream.cost;
      cone.operands += upstream.operands;
      cone.is_epilogue = cone.is_epilogue || upstream.is_epilogue;
    }
  }

  /// Lets costly elementwise work move into a reduction that would compute it a few times over.
  void spell_out_readers(int at) {
    const BufferId buffer = nest_at(at)->stores.front().access.buffer;
    if (has_sweep(*nest_at(at)) || cones_[at].cost <= kCheapCost || readers_[buffer].size() != 1)
      return;
    const int reader = *readers_[buffer].begin();
    if (!nest_at(reader) || count_uses(buffer).repeats <= kAboutOnce) return;
    std::optional<Nest> wider = with_results_side_by_side(*nest_at(reader));
    if (wider && fits(*wider, *nest_at(reader)) && loads_of(*wider, buffer).size() == 1)
      place(reader, std::move(*wider));
  }

  Nest without_unread_stores(Nest nest) const {
    std::erase_if(nest.stores, [&](const structured::Store& store) {
      const BufferId buffer = store.access.buffer;
      return readers_[buffer].empty() && program_.buffers[buffer].role != Buffer::Role::Output;
    });
    return pruned(std::move(nest));
  }

  /// Gets rid of the nest at `at`, by having its consumers do its work, where that pays.
  void dissolve(int at) {
    if (nest_at(at)->stores.size() > 1) {
      place(at, without_unread_stores(*nest_at(at)));
      if (nest_at(at)->stores.empty()) remove(at);
      if (!steps_[at] || nest_at(at)->stores.size() > 1) return;
    }
    const Nest& producer = *nest_at(at);
    const Access& result = producer.stores.front().access;
    const BufferId buffer = result.buffer;
    const bool is_output = program_.buffers[buffer].role == Buffer::Role::Output;
    if (readers_[buffer].empty()) {
      if (!is_output) remove(at);
      return;
    }

    if (writers_[buffer].size() != 1 || !is_plain(result, producer)) return;
    if (!is_output && !has_sweep(producer) && recompute_everywhere(at, buffer)) return;
    move_into_first_reader(at, buffer, is_output || readers_[buffer].size() > 1);
  }

  Uses count_uses(BufferId buffer) const {
    Uses uses;
    for (const int reader : readers_[buffer]) {
      const Nest& nest = *nest_at(reader);
      for (const NodeId load : loads_of(nest, buffer)) {
        uses.sites += 1;
        uses.repeats += estimated_volume(nest, scope(nest, load));
      }
    }
    uses.repeats /= std::max(1.0, estimate(program_.buffers[buffer].count));
    return uses;
  }

  /// Whether it does not matter how often the producer's elements are needed.
  bool is_free_to_repeat(int at, BufferId buffer) const {
    const Cone& cone = cones_[at];
    return std::ranges::all_of(readers_[buffer], [&](int reader) {
      const Nest& nest = *nest_at(reader);
      const std::vector<AxisSet> varies = dependence(nest);
      return std::ranges::all_of(loads_of(nest, buffer), [&](NodeId load) {
        // A little work on small operands, such as a mask made of indices, costs what a load would.
        if (!is_contraction(nest) || (varies[load] & reduced_axes(nest)).none())
          return cone.operands == 0 && cone.cost <= kCheapCost && is_large(buffer);
        // A product computes the operand that has its last axis as it packs it, once for many rows,
        // unless it has weights to pack instead.
        const auto is_this = [&](NodeId other) { return other == load; };
        return std::ranges::all_of(weight_loads(nest, varies, is_constant_), is_this) &&
               load_at(nest, load).predicate.empty() &&
               varies[load][members(kept_axes(nest)).back()] && cone.cost <= kMostPackedCost &&
               readers_[buffer].size() == 1 && has_simple_loads(*nest_at(at));
      });
    });
  }

  bool is_large(BufferId buffer) const {
    return estimate(program_.buffers[buffer].count) >= kLeastLargeCount;
  }

  bool is_worth_recomputing(int at, BufferId buffer, const Uses& uses) const {
    if (cones_[at].is_of_sizes || is_view(*nest_at(at))) return true;
    if (is_constant_[buffer] && !is_constant_step(*readers_[buffer].begin())) return false;
    const Cone& cone = cones_[at];
    if (!cone.is_epilogue && is_free_to_repeat(at, buffer)) return true;
    const bool is_cheap = cone.cost <= kCheapCost && cone.operands <= 1 && !cone.is_epilogue;
    return uses.repeats <= (is_cheap ? kMostCheapRepeats : kAboutOnce);
  }

  /// A product's inner loop has no time for conditions and gathers. It runs best with one long
  /// inner axis, so a reshape in front of it stays too.
  bool slows_product(int at, const Nest& consumer, const Nest& merged) const {
    const Nest& producer = *nest_at(at);
    const bool splits_sweep = reduced_axes(merged).count() > reduced_axes(consumer).count();
    const bool is_awkward =
        !cones_[at].is_of_sizes && is_view(producer) && !has_simple_loads(producer);
    if (!(splits_sweep || is_awkward) || !is_contraction(consumer)) return false;
    return splits_sweep || settings_.locality != Locality::Cache || !is_padded_convolution(merged);
  }

  bool recompute_everywhere(int at, BufferId buffer) {
    if (!std::ranges::all_of(readers_[buffer], [&](int reader) { return nest_at(reader); }))
      return false;
    const Uses uses = count_uses(buffer);
    if (!is_worth_recomputing(at, buffer, uses)) return false;

    const Sharing sharing = uses.sites == 1 ? Sharing::Private : Sharing::Repeated;
    std::vector<std::pair<int, Nest>> rewritten;
    for (const int reader : readers_[buffer]) {
      const Nest& consumer = *nest_at(reader);
      std::optional<Nest> merged = inline_producer(consumer, *nest_at(at), sharing);
      if (!merged || !fits(*merged, consumer) || slows_product(at, consumer, *merged)) return false;
      rewritten.emplace_back(reader, std::move(*merged));
    }
    for (auto& [reader, nest] : rewritten) place(reader, std::move(nest));
    remove(at);
    return true;
  }

  void move_into_first_reader(int at, BufferId buffer, bool keep_store) {
    const Nest& producer = *nest_at(at);
    const int reader = *readers_[buffer].begin();
    const Nest* consumer = nest_at(reader);
    if (!consumer || is_constant_step(at) != is_constant_step(reader)) return;
    if (has_sweep(*consumer) && (has_sweep(producer) || cones_[at].is_epilogue)) return;
    const std::vector<NodeId> loads = loads_of(*consumer, buffer);
    if (loads.size() != 1 || !is_bijective(*consumer, loads[0], scope(*consumer, loads[0]))) return;

    std::optional<Nest> merged =
        inline_producer(*consumer, producer, keep_store ? Sharing::Stored : Sharing::Private);
    if (!merged || !fits(*merged, *consumer)) return;
    place(reader, std::move(*merged));
    remove(at);
  }

  /// Merges nests that walk `buffer` alike. Each tries only its nearest predecessors.
  void merge_readers(BufferId buffer) {
    std::vector<int> recent;
    for (int reader : std::vector(readers_[buffer].begin(), readers_[buffer].end())) {
      if (!nest_at(reader)) continue;
      for (auto earlier = recent.begin(); earlier != recent.end(); ++earlier) {
        if (const std::optional<int> both = merge_pair(*earlier, reader, buffer)) {
          reader = *both;
          recent.erase(earlier);
          break;
        }
      }
      recent.push_back(reader);
      if (length(recent) > kMostSiblings) recent.erase(recent.begin());
    }
  }

  /// Returns where the merged nest is.
  std::optional<int> merge_pair(int earlier, int later, BufferId shared) {
    const std::vector<BufferId> results = buffers_written(step_at(earlier));
    const bool can_wait = std::ranges::all_of(results, [&](BufferId buffer) {
      return readers_[buffer].empty() || *readers_[buffer].begin() >= later;
    });
    const bool can_hurry = std::ranges::all_of(buffers_read(step_at(later)), [&](BufferId buffer) {
      return writers_[buffer].empty() || *writers_[buffer].rbegin() <= earlier;
    });
    if (!(can_wait || can_hurry) || is_constant_step(earlier) != is_constant_step(later)) return {};
    std::optional<Nest> merged = merge_siblings(*nest_at(earlier), *nest_at(later), shared);
    if (!merged || merged->body.size() > kMostBodyNodes || !fits(*merged, *nest_at(later)))
      return {};
    if (length(nodes_of<Reducer>(*merged)) > kMostSiblings) return {};
    if (length(merged->stores) > kMostStoresOfSiblings) return {};
    remove(earlier);
    remove(later);
    const int at = can_wait ? later : earlier;
    place(at, without_unread_stores(std::move(*merged)));
    return at;
  }

  Program& program_;
  const std::vector<bool>& is_constant_;
  const Settings& settings_;
  std::vector<std::optional<structured::Step>> steps_;
  std::vector<std::set<int>> readers_, writers_;  ///< positions in `steps_`, by buffer
  std::vector<Cone> cones_;
};

}  // namespace

void inline_nests(Program& program, const std::vector<bool>& is_constant,
                  const Settings& settings) {
  Inliner(program, is_constant, settings).run();
}

}  // namespace tilefold::fuse
