// Each struct is taken apart by a structured binding, so that a new field cannot be overlooked.

#include "fuse/likeness.h"

#include <unordered_map>

#include "support/containers.h"

namespace tilefold::fuse {
namespace {

std::uint64_t hash_of(const structured::Node& node) {
  std::uint64_t seed = node.op.index();
  for (const NodeId operand : node.operands) seed = hash_combine(seed, operand);
  visit_indices(node, [&](const Size& index) { seed = hash_combine(seed, index.hash()); });
  if (const auto* value = std::get_if<Scalar>(&node.op)) return hash_combine(seed, value->bits);
  const auto* op = std::get_if<ScalarOp>(&node.op);
  return op ? hash_combine(seed, static_cast<int>(*op)) : seed;
}

class Portrayer {
 public:
  Portrayer(const Kernels& kernels, std::vector<BufferId>& buffers)
      : kernels_(kernels), buffers_(buffers) {}

  Likeness run(const Kernel& kernel) && {
    add(kernel);
    for (const BufferId id : buffers_) {
      const structured::Buffer& buffer = kernels_.buffers[id];
      add_all(static_cast<int>(buffer.role), static_cast<int>(buffer.type), buffer.count,
              static_cast<int>(kernels_.is_constant[id]));
    }
    return std::move(likeness_);
  }

 private:
  template <typename... Parts>
  void add_all(const Parts&... parts) {
    (add(parts), ...);
  }

  void add(const Size& number) { likeness_.numbers.push_back(number); }

  template <typename T>
  void add(const std::vector<T>& list) {
    add(length(list));
    for (const T& item : list) add(item);
  }

  int place_of(BufferId id) {
    const auto [entry, is_new] = places_.try_emplace(id, length(buffers_));
    if (is_new) buffers_.push_back(id);
    return entry->second;
  }

  void add(const Axis& axis) {
    const auto& [extent, reduced, tile] = axis;
    add_all(extent, static_cast<int>(reduced), tile);
  }

  void add(const structured::Dimension& dim) { add_all(dim.size, dim.index); }

  void add(const structured::Store& store) {
    const auto& [access, value] = store;
    add_all(place_of(access.buffer), access.dims, value);
  }

  void add(const structured::TileShape& shape) {
    const auto& [sizes, is_for_products] = shape;
    add_all(sizes, static_cast<int>(is_for_products));
  }

  void add(const Loops& loops) {
    const auto& [nest, chunk_axes, limits] = loops;
    const auto& [axes, body, stores, origins, tile_shapes] = nest;
    add_all(axes, stores, tile_shapes, members(chunk_axes), body.size(), length(limits));
    for (const auto& [axis, limit] : limits) add_all(axis, limit);
    for (const structured::Node& node : body) {
      auto* load = std::get_if<Load>(&likeness_.nodes.emplace_back(node).op);
      if (load) load->access.buffer = place_of(load->access.buffer);
    }
  }

  void add(const Stage& stage) {
    add_all(static_cast<const Loops&>(stage), stage.outer, static_cast<int>(stage.is_merge),
            static_cast<int>(stage.selection.has_value()));
    if (!stage.selection) return;
    const auto& [largest, k, length, stride] = *stage.selection;
    add_all(static_cast<int>(largest), k, length, stride);
  }

  void add(const Kernel& kernel) {
    const auto& [outer, chunks, stages, scratch, chunk_scratch, reasons, streamed, guard] = kernel;
    add_all(outer, chunks, stages, guard, static_cast<int>(streamed != nullptr));
    for (const std::vector<BufferId>* list : {&scratch, &chunk_scratch})
      add(mapped(*list, [&](BufferId id) { return place_of(id); }));
    if (streamed) add(*streamed);
  }

  const Kernels& kernels_;
  std::vector<BufferId>& buffers_;
  std::unordered_map<BufferId, int> places_;  ///< in `buffers_`
  Likeness likeness_;
};

}  // namespace

std::size_t Likeness::Hash::operator()(const Likeness& likeness) const {
  std::uint64_t seed = 0;
  for (const Size& number : likeness.numbers) seed = hash_combine(seed, number.hash());
  for (const structured::Node& node : likeness.nodes) seed = hash_combine(seed, hash_of(node));
  return seed;
}

Likeness likeness(const Kernel& kernel, const Kernels& kernels, std::vector<BufferId>& buffers) {
  return Portrayer(kernels, buffers).run(kernel);
}

}  // namespace tilefold::fuse
