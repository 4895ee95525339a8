#include "fuse/streaming.h"

#include <algorithm>
#include <set>

#include "fuse/costs.h"
#include "fuse/merge.h"
#include "fuse/pivots.h"
#include "fuse/shared_axes.h"
#include "support/containers.h"

namespace tilefold::fuse {
namespace {

using structured::Reducer;
using structured::Store;
using enum ScalarOp;

/// A reducer of a streamed stage.
struct Pivot {
  int stage = 0;
  NodeId reducer = 0;
  auto operator<=>(const Pivot&) const = default;
};

/// What a chunk can know of a value.
struct Knowledge {
  enum class Kind : std::uint8_t {
    Exact,
    Scaled,  ///< all but a weight, which is the same throughout the chunk
    Late,    ///< nothing, as it needs other chunks
  };
  Kind kind = Kind::Exact;
  Pivot exponential;  ///< if scaled: the stage and node that it has its weight from
};
using enum Knowledge::Kind;

class Streamer {
 public:
  Streamer(const Kernel& kernel, Kernels& kernels, int seed)
      : kernel_(kernel),
        kernels_(kernels),
        seed_(kernel.stages[seed].nest),
        axes_(axes_shared_with(kernel, seed)),
        chunking_(choose_chunking()),
        result_{.outer = kernel.outer, .reasons = kernel.reasons} {}

  std::optional<Kernel> run() && {
    const Size elements = volume(seed_, reduced_axes(seed_));
    if (is_at_most(elements, chunking_.longest_whole)) return std::nullopt;
    result_.guard = {elements - chunking_.longest_whole - 1};
    for (int at = 0; at < length(kernel_.stages); ++at) add_stage(at);
    if (!recompute_in_later_stages() || (!uses_pivot_ && local_.empty())) return std::nullopt;
    for (std::vector<Stage>* part : {&streamed_, &after_})
      std::ranges::move(*part, std::back_inserter(result_.stages));
    std::erase_if(result_.guard, is_nonnegative);
    drop_dead_stores();
    return std::move(result_);
  }

 private:
  Chunking choose_chunking() const {
    for (int at = 0; at < length(axes_); ++at) {
      if (keeps_axes(at) && reduced_axes(kernel_.stages[at].nest).any()) return kChunksOfScores;
    }
    for (int at = 0; at < length(axes_); ++at) {
      const Nest& nest = kernel_.stages[at].nest;
      const auto is_contiguous = [&](const Access* access) {
        const Size stride =
            coefficient(offset(*access), Symbol::axis(axes_[at].back())).value_or(0);
        return axes_of(*access).count() == nest.axes.size() && is_at_most(stride, 1);
      };
      // A product has a state for each of its results, which only long chunks make up for.
      if (!axes_[at].empty() &&
          (is_contraction(nest) || std::ranges::any_of(accesses(nest), is_contiguous)))
        return kChunksOfRows;
    }
    return kChunksOfColumns;
  }

  bool keeps_axes(int at) const {
    return !axes_[at].empty() && (set_of(axes_[at]) & reduced_axes(kernel_.stages[at].nest)).none();
  }
  bool reduces_axes(int at) const {
    return !axes_[at].empty() && axes_[at] == members(reduced_axes(kernel_.stages[at].nest));
  }
  /// Whether the stage has one result for each point of the outer axes.
  bool is_row_reduction(int at) const {
    const Stage& stage = kernel_.stages[at];
    return reduces_axes(at) && kept_axes(stage.nest) == set_of(stage.outer);
  }

  void add_stage(int at) {
    const Stage& stage = kernel_.stages[at];
    const std::vector<Knowledge> known = knowledge(at);
    const auto is_exact = [](const Knowledge& value) { return value.kind == Exact; };
    const auto is_unwritten = [&](BufferId buffer) { return !written_.contains(buffer); };
    if (keeps_axes(at) && std::ranges::all_of(known, is_exact) && stores_by_chunk(at, known)) {
      stream_producer(at, known);
    } else if (reduces_axes(at) && stage.selection && std::ranges::all_of(known, is_exact)) {
      stream_selection(at);
    } else if (reduces_axes(at) && !stage.selection && can_reduce_by_chunk(at, known) &&
               stores_by_chunk(at, known)) {
      stream_reduction(at, known);
    } else if (std::ranges::all_of(buffers_read(stage.nest), is_unwritten)) {
      result_.stages.push_back(stage);
    } else {
      after_.push_back(stage);
      for (const BufferId buffer : buffers_written(stage.nest)) written_[buffer] = {{Late}};
    }
  }

  /// The earlier reduction whose result for the chunk can stand in for the deviation's centre.
  std::optional<Pivot> pivot_for(int at, std::optional<Deviation> deviation, Reducer::Kind kind,
                                 const std::vector<Knowledge>& known) const {
    const Stage& stage = kernel_.stages[at];
    if (!deviation || !is_row_reduction(at) || known[deviation->element].kind != Exact ||
        known[deviation->center].kind != Late ||
        (dependence(stage.nest)[deviation->center] & reduced_axes(stage.nest)).any()) {
      return std::nullopt;
    }
    for (int earlier = 0; earlier < at; ++earlier) {
      if (!is_row_reduction(earlier)) continue;
      const auto reducer = reducer_of(kernel_.stages[earlier], kind, stage, deviation->element);
      if (reducer && states_.contains({earlier, *reducer})) return Pivot{earlier, *reducer};
    }
    return std::nullopt;
  }
  std::optional<Pivot> maximum_for(int at, NodeId node, const std::vector<Knowledge>& known) const {
    return pivot_for(at, shifted_exponential(kernel_.stages[at].nest, node), Reducer::Kind::Max,
                     known);
  }
  std::optional<Pivot> mean_for(int at, NodeId node, const std::vector<Knowledge>& known) const {
    return pivot_for(at, squared_deviation(kernel_.stages[at].nest, node), Reducer::Kind::Sum,
                     known);
  }

  /// The operand in which the node is linear, if all others are exact.
  static std::optional<NodeId> linear_operand(const Nest& nest, NodeId id,
                                              const std::vector<Knowledge>& known) {
    const structured::Node& node = nest.body[id];
    const auto is_inexact = [&](NodeId operand) { return known[operand].kind != Exact; };
    const auto* op = std::get_if<ScalarOp>(&node.op);
    if (!op || std::ranges::count_if(node.operands, is_inexact) != 1) return std::nullopt;
    const auto operand = std::ranges::find_if(node.operands, is_inexact);
    const bool is_linear = *op == Mul || (*op == Div && operand == node.operands.begin()) ||
                           (*op == Cast && node.type == DType::Float64);
    return is_linear ? std::optional(*operand) : std::nullopt;
  }

  std::vector<Knowledge> knowledge(int at) const {
    const Nest& nest = kernel_.stages[at].nest;
    std::vector<Knowledge> known;
    for (NodeId id = 0; id < nest.body.size(); ++id) {
      const structured::Node& node = nest.body[id];
      const auto* load = std::get_if<Load>(&node.op);
      const auto is_exact = [&](NodeId operand) { return known[operand].kind == Exact; };
      Knowledge value{std::ranges::all_of(node.operands, is_exact) ? Exact : Late};
      if (load && value.kind == Exact && written_.contains(load->access.buffer)) {
        const Written& source = written_.at(load->access.buffer);
        const bool is_own_chunk = walks_of(load->access, nest, axes_[at]) == source.walks;
        value = is_own_chunk ? source.known : Knowledge{Late};
      } else if (maximum_for(at, id, known)) {
        value = {Scaled, {at, id}};
      } else if (const std::optional<NodeId> operand = linear_operand(nest, id, known)) {
        value = known[*operand];
      }
      known.push_back(value);
    }
    return known;
  }

  bool can_reduce_by_chunk(int at, const std::vector<Knowledge>& known) const {
    const Nest& nest = kernel_.stages[at].nest;
    return std::ranges::all_of(nodes_of<Reducer>(nest), [&](NodeId id) {
      const NodeId element = nest.body[id].operands.front();
      const Reducer::Kind kind = std::get<Reducer>(nest.body[id].op).kind;
      if (kind == Reducer::Kind::SumApart) return known[element].kind != Late;
      return known[id].kind == Exact ||
             (kind == Reducer::Kind::Sum &&
              (known[element].kind == Scaled || mean_for(at, element, known)));
    });
  }

  bool is_for_each_element(int at, const Store& store) const {
    return keeps_axes(at) || happens_in_sweep(kernel_.stages[at].nest, store);
  }

  /// Whether a chunk can make each store that others outside the kernel wait for.
  bool stores_by_chunk(int at, const std::vector<Knowledge>& known) const {
    const Nest& nest = kernel_.stages[at].nest;
    return std::ranges::all_of(nest.stores, [&](const Store& store) {
      if (!is_for_each_element(at, store)) return true;
      return walks_of(store.access, nest, axes_[at]) &&
             (known[store.value].kind == Exact || contains(kernel_.scratch, store.access.buffer));
    });
  }

  BufferId add_buffer(DType type, std::vector<BufferId>& list) {
    kernels_.is_constant.push_back(false);
    list.push_back(append(kernels_.buffers, {.type = type}));
    return list.back();
  }

  static std::vector<structured::Dimension> dims_of(const Loops& loops,
                                                    const std::vector<int>& axes) {
    return mapped(axes, [&](int axis) {
      return structured::Dimension{loops.nest.axes[axis].extent, Symbol::axis(axis)};
    });
  }

  /// An element for each chunk and each result of stage `at`.
  Access state_access(BufferId buffer, int at, const Loops& chunks, bool is_of_row) const {
    const Stage& stage = kernel_.stages[at];
    std::vector<int> axes = members(chunks.chunk_axes);
    axes.insert(axes.end(), stage.outer.begin(), stage.outer.end());
    for (const int axis : members(kept_axes(stage.nest))) {
      if (!is_of_row) intern(axes, axis);
    }
    return {buffer, dims_of(chunks, axes)};
  }

  /// The access in a streamed stage. Scratch holds only the chunks at hand.
  Access in_stream(const Access& access, int at, const Loops& chunks, Copier& copier) const {
    if (!local_.contains(access.buffer)) return copier.copy(access);
    Access local{local_.at(access.buffer), dims_of(chunks, members(chunks.chunk_axes))};
    for (const structured::Dimension& dim : access.dims) {
      const int axis = plain_axis(dim, kernel_.stages[at].nest.axes).value_or(-1);
      local.dims.push_back(contains(axes_[at], axis)
                               ? dims_of(chunks, {axis}).front()
                               : structured::Dimension{dim.size, copier.copy(dim.index)});
    }
    return local;
  }

  std::optional<Expr> load_in_stream(int at, NodeId id, Loops& chunks, Copier& copier) const {
    const structured::Node& node = kernel_.stages[at].nest.body[id];
    const auto* load = std::get_if<Load>(&node.op);
    if (!load) return std::nullopt;
    return chunks.nest.body.load(in_stream(load->access, at, chunks, copier), node.type,
                                 copier.copy(load->predicate));
  }

  /// Makes the stores of single elements, and adds the stage to the stream.
  void finish_streamed(int at, const std::vector<Knowledge>& known, Loops& chunks, Copier& copier) {
    const Stage& stage = kernel_.stages[at];
    for (const Store& store : stage.nest.stores) {
      const BufferId buffer = store.access.buffer;
      written_[buffer] = {{Late}};
      if (!is_for_each_element(at, store)) continue;
      written_[buffer] = {known[store.value], walks_of(store.access, stage.nest, axes_[at])};
      if (contains(kernel_.scratch, buffer)) {
        local_[buffer] = add_buffer(kernels_.buffers[buffer].type, result_.chunk_scratch);
        unkept_.emplace_back(at, &store);
      }
      if (known[store.value].kind == Late) continue;
      chunks.nest.stores.push_back(
          {in_stream(store.access, at, chunks, copier), copier.copy(store.value).id()});
    }
    add_to_stream(stage, chunks);
  }

  void add_to_stream(const Stage& stage, const Loops& chunks) {
    std::vector<int> outer = stage.outer;
    result_.chunks.clear();
    for (const int axis : members(chunks.chunk_axes)) {
      outer.push_back(axis);
      result_.chunks.push_back(chunks.nest.axes[axis].extent);
    }
    streamed_.push_back({chunks, std::move(outer), stage.selection});
  }

  void stream_producer(int at, const std::vector<Knowledge>& known) {
    const Nest& nest = kernel_.stages[at].nest;
    Loops chunks{.nest = {.axes = nest.axes, .origins = nest.origins}};
    Copier copier(nest, chunks.nest, cut_into_chunks(chunks, axes_[at], chunking_.elements));
    copier.intercept = [&](NodeId id) { return load_in_stream(at, id, chunks, copier); };
    finish_streamed(at, known, chunks, copier);
    result_.guard.push_back(kLongestStreamedSweep - volume(nest, reduced_axes(nest)));
  }

  /// Its results are its state, from each chunk to the next.
  void stream_selection(int at) {
    const Nest& nest = kernel_.stages[at].nest;
    Loops chunks{.nest = {.axes = nest.axes}};
    Copier copier(nest, chunks.nest, cut_into_chunks(chunks, axes_[at], chunking_.elements));
    copier.intercept = [&](NodeId id) { return load_in_stream(at, id, chunks, copier); };
    copier.copy_effects();
    add_to_stream(kernel_.stages[at], chunks);
  }

  void stream_reduction(int at, const std::vector<Knowledge>& known) {
    const Stage& stage = kernel_.stages[at];
    const Nest& nest = stage.nest;
    TwoPasses passes(nest, chunking_.elements);
    const MakeState make_state = [&](DType type) {
      return state_access(add_buffer(type, result_.scratch), at, passes.chunks, false);
    };
    const auto states_of = [&](Pivot pivot) {
      uses_pivot_ = true;
      return state_access(states_.at(pivot), at, passes.chunks, true);
    };
    std::map<NodeId, Rescaling> rescalings;
    passes.to_chunks.intercept = [&](NodeId id) -> std::optional<Expr> {
      if (rescalings.contains(id)) return rescalings.at(id).exponential;
      return load_in_stream(at, id, passes.chunks, passes.to_chunks);
    };
    for (NodeId id = 0; id < nest.body.size(); ++id) {
      const std::optional<Pivot> maximum = maximum_for(at, id, known);
      if (!maximum) continue;
      const Rescaling rescaling =
          chunk_of_exponentials(passes, shifted_exponential(nest, id).value(), states_of(*maximum));
      rescalings.emplace(id, rescaling);
      const Access weights = make_state(rescaling.weight.type());
      weights_[{at, id}] = weights.buffer;
      passes.merge.stores.push_back({passes.between.copy(weights), rescaling.weight.id()});
    }
    const auto weight = [&](Pivot source) {
      if (source.stage == at) return rescalings.at(source.reducer).weight;
      const BufferId buffer = weights_.at(source);
      return passes.in_merge(state_access(buffer, at, passes.chunks, true),
                             kernels_.buffers[buffer].type);
    };

    for (const NodeId id : nodes_of<Reducer>(nest)) {
      const NodeId element = nest.body[id].operands.front();
      if (const std::optional<Pivot> mean = mean_for(at, element, known)) {
        passes.merge_states(id, {chunk_of_squares(passes, squared_deviation(nest, element).value(),
                                                  states_of(*mean), make_state)});
        continue;
      }
      const auto elements =
          mapped(nest.body[id].operands, [&](NodeId part) { return passes.to_chunks.copy(part); });
      std::vector<Expr> states;
      for (const Expr part :
           passes.chunks.nest.body.reduce(std::get<Reducer>(nest.body[id].op), elements)) {
        const Access access = make_state(part.type());
        if (known[id].kind == Exact) states_.emplace(Pivot{at, id}, access.buffer);
        states.push_back(passes.hand_over(part, access));
      }
      for (Expr& state : states) {
        if (known[element].kind != Scaled) break;
        state =
            cast(state, DType::Float64) * cast(weight(known[element].exponential), DType::Float64);
      }
      passes.merge_states(id, std::move(states));
    }
    passes.finish_epilogue();
    finish_streamed(at, known, passes.chunks, passes.to_chunks);
    after_.push_back({{std::move(passes.merge)}, stage.outer, std::nullopt, true});
  }

  /// Has the stages after the stream compute again what only a chunk held. A product costs too
  /// much.
  bool recompute_in_later_stages() {
    for (auto unkept = unkept_.rbegin(); unkept != unkept_.rend(); ++unkept) {
      const auto [at, store] = *unkept;
      Nest producer = kernel_.stages[at].nest;
      const bool is_elementwise = reduces_axes(at) || reduced_axes(producer).none();
      for (Axis& axis : producer.axes) axis.reduced = false;
      producer.stores = {*store};
      const auto is_plain = [&](const auto& dim) {
        return plain_axis(dim, producer.axes).has_value();
      };
      for (Stage& stage : after_) {
        if (loads_of(stage.nest, store->access.buffer).empty()) continue;
        if (!is_elementwise || stage.selection ||
            !std::ranges::all_of(store->access.dims, is_plain))
          return false;
        std::optional<Nest> merged = inline_producer(stage.nest, producer, Sharing::Repeated);
        if (!merged || merged->axes != stage.nest.axes) return false;
        stage.nest = std::move(*merged);
      }
    }
    return true;
  }

  void drop_dead_stores() {
    for (const BufferId buffer : kernel_.scratch) {
      if (!local_.contains(buffer)) result_.scratch.push_back(buffer);
    }
    std::set<BufferId> loaded;
    for (int at = length(result_.stages) - 1; at >= 0; --at) {
      Nest& nest = result_.stages[at].nest;
      std::erase_if(nest.stores, [&](const Store& store) {
        return is_scratch(result_, store.access.buffer) && !loaded.contains(store.access.buffer);
      });
      nest = pruned(std::move(nest));
      for (const BufferId buffer : buffers_read(nest)) loaded.insert(buffer);
      if (nest.stores.empty()) result_.stages.erase(result_.stages.begin() + at);
    }
  }

  /// A buffer that is not complete before the stream starts.
  struct Written {
    Knowledge known;
    std::optional<std::vector<Walk>> walks;
  };

  const Kernel& kernel_;
  Kernels& kernels_;
  const Nest& seed_;
  std::vector<std::vector<int>> axes_;  ///< by stage: those that are streamed
  Chunking chunking_;
  Kernel result_;  ///< has the stages before the stream until the end
  std::vector<Stage> streamed_, after_;
  std::map<BufferId, Written> written_;
  std::map<BufferId, BufferId> local_;  ///< the chunk's stand-in for each scratch buffer
  std::vector<std::pair<int, const Store*>> unkept_;  ///< the stages and stores that fill those
  std::map<Pivot, BufferId> states_;                  ///< of the reducers of exact elements
  std::map<Pivot, BufferId> weights_;                 ///< of the exponentials
  bool uses_pivot_ = false;
};

}  // namespace

std::optional<Kernel> streamed_form(const Kernel& kernel, Kernels& kernels) {
  if (kernel.stages.size() < 2 || is_setup(kernels, kernel)) return std::nullopt;
  const std::size_t buffer_count = kernels.buffers.size();
  for (int seed = 0; seed < length(kernel.stages); ++seed) {
    if (reduced_axes(kernel.stages[seed].nest).none()) continue;
    if (std::optional<Kernel> form = Streamer(kernel, kernels, seed).run()) return form;
    kernels.buffers.resize(buffer_count);
    kernels.is_constant.resize(buffer_count);
  }
  return std::nullopt;
}

}  // namespace tilefold::fuse
